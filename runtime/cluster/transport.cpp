// MPI is loaded at run time, so that programs without a launcher never depend on it.
#include "runtime/cluster/transport.h"

#include "runtime/cluster/spare_buffers.h"
#include "runtime/support/log.h"

#include <dlfcn.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <list>
#include <sstream>
#include <stdexcept>
#include <vector>

namespace mekong::cluster {
namespace {

/// Those of direct transfers follow.
constexpr int message_tag = 0;

const char* name_of(MpiFamily family) { return family == MpiFamily::mpich ? "mpich" : "openmpi"; }

/// MPI's plug-ins, and an adapter, look for its symbols in the global scope. A preloaded layer over
/// MPI comes first there, as it would for a program that links MPI.
void* load(const std::string& library) { return dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL); }

const MekongMpi& load_adapter(const std::string& path) {
  void* const adapter = load(path);
  if (!adapter) throw std::runtime_error(text("cannot load the adapter for MPI: {}", dlerror()));
  const void* const table = dlsym(adapter, MEKONG_MPI_TABLE_NAME);
  if (!table)
    throw std::runtime_error(
        text("'{}' was not built from this version's share/mekc/mpi_adapter.c", path));
  return *static_cast<const MekongMpi*>(table);
}

bool load_library(MpiFamily family) {
  if (family == MpiFamily::open_mpi) return load("libmpi.so.40");
  // Debian alone renames it.
  return load("libmpi.so.12") || load("libmpich.so.12");
}

std::string own_adapter(MpiFamily family) {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&own_adapter), &own);
  const std::string name = text("libmekong_{}.so", name_of(family));
  const auto beside = std::filesystem::path(own.dli_fname).replace_filename(name);
  return std::filesystem::exists(beside) ? beside.string() : name;
}

const MekongMpi& load_mpi(std::optional<MpiFamily> wanted) {
  constexpr MpiFamily families[] = {MpiFamily::open_mpi, MpiFamily::mpich};
  if (const char* const choice = std::getenv("MEMPI"); choice && *choice) {
    const auto* const named = std::ranges::find(families, std::string_view(choice), name_of);
    if (named == std::end(families)) return load_adapter(std::filesystem::absolute(choice));
    wanted = *named;
  }
  std::string causes;
  for (const MpiFamily family : families) {
    if (wanted && wanted != family) continue;
    if (load_library(family)) return load_adapter(own_adapter(family));
    causes += text("{}{}", causes.empty() ? "" : "; ", dlerror());
  }
  throw std::runtime_error(text("cannot load MPI: {}", causes));
}

/// The first phrase of MPI's long description of itself.
std::string library_of(const MekongMpi& mpi) {
  const std::string_view all = mpi.version();
  std::istringstream words(std::string(all.substr(0, all.find_first_of(",\n"))));
  std::string phrase;
  for (std::string word; words >> word;) phrase += (phrase.empty() ? "" : " ") + word;
  return phrase;
}

/// On a crowded machine, Open MPI gives up the core whenever a poll finds nothing. That suits its
/// own waits, but would cost each of our polls whole time slices.
bool start_without_yielding(const MekongMpi& mpi, MekongMpiWorld& world) {
  constexpr const char* variable = "OMPI_MCA_mpi_yield_when_idle";
  const char* const value = std::getenv(variable);
  const std::string before = value ? value : "";
  setenv(variable, "0", true);
  const bool has_threads = mpi.start(&world);
  before.empty() ? unsetenv(variable) : setenv(variable, before.c_str(), true);
  return has_threads;
}

class MpiTransport final : public Transport {
public:
  explicit MpiTransport(const Launch& launch) : mpi_(load_mpi(launch.family)) {
    if (!start_without_yielding(mpi_, world_))
      throw std::runtime_error(text("{} does not support threads", library_of(mpi_)));
    // An MPI that does not know its launcher makes each process a job of its own.
    if (world_.size == 1 && launch.is_surely_one_of_several())
      throw std::runtime_error(text("{} does not work with the launcher that has set {}",
                                    library_of(mpi_), launch.variable));
  }

  int rank() const override { return world_.rank; }
  int size() const override { return world_.size; }
  std::string library() const override { return library_of(mpi_); }
  int direct_tags() const override { return world_.largest_tag - message_tag; }
  std::size_t bytes_under_way() const override { return bytes_ + direct_.size(); }
  void close() override { mpi_.finish(); }
  void abort() override { mpi_.abort(); }

  void tolerate_failures(Failures failures) override {
    failures_ = std::move(failures);
    mpi_.tolerate_errors();
  }

  void send(int rank, std::string message) override {
    if (is_lost(rank)) return;
    if (message.size() > INT_MAX) throw std::length_error("a message is too long for MPI");
    Message& sent = leaving_.emplace_back(Message{rank, std::move(message)});
    bytes_ += sent.bytes.size();
    sent.request = mpi_.send(sent.bytes.data(), sent.bytes.size(), rank, message_tag);
    check(sent);
  }

  bool is_cuda_aware() const override {
    void* const query = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    return query && reinterpret_cast<int (*)()>(query)() != 0;
  }

  void start(const DirectTransfer& transfer, std::function<void()> finish) override {
    const auto& [sends, peer, tag, memory, bytes] = transfer;
    const int own_tag = message_tag + 1 + tag;
    direct_.push_back({std::move(finish), sends ? mpi_.send(memory, bytes, peer, own_tag)
                                                : mpi_.receive(memory, bytes, peer, own_tag)});
  }

  Request broadcast(void* memory, std::size_t bytes, int root) override {
    return mpi_.broadcast(memory, bytes, root);
  }

  Request reduce(const void* operand, void* result, std::size_t bytes, Combine combine,
                 int root) override {
    return mpi_.reduce(operand, result, bytes, combine, root);
  }

  bool has_finished(Request& request) override { return mpi_.test(&request); }

  void progress(const Deliver& deliver) override {
    while (start_receiving()) {
    }
    retire(arriving_, [&](Message& message) { deliver(message.peer, std::move(message.bytes)); });
    retire(leaving_, [](Message& message) {
      SpareBuffers::of_process().give_back(std::move(message.bytes));
    });
    direct_.remove_if([&](Direct& transfer) {
      const bool done = mpi_.test(&transfer.request);
      if (done) transfer.finish();
      return done;
    });
  }

private:
  struct Message {
    int peer;
    std::string bytes;
    Request request{};
    bool has_failed = false;
  };

  struct Direct {
    std::function<void()> finish;
    Request request{};
  };

  bool is_lost(int rank) const { return failures_ && failures_->is_lost(rank); }

  /// Follows each call of MPI for a message.
  void check(Message& message) {
    if (!failures_ || !mpi_.has_failed()) return;
    message.has_failed = true;
    failures_->note(message.peer);
  }

  bool start_receiving() {
    int source = 0, count = 0;
    MekongMpiHandle match{};
    const auto probe = [&] { return mpi_.probe(message_tag, &source, &count, &match); };
    // A probe looks before it makes progress, so it misses what it has just let in.
    if (const bool found = probe(); !found && !probe()) return false;
    Message& message =
        arriving_.emplace_back(Message{source, SpareBuffers::of_process().take(count)});
    bytes_ += count;
    message.request = mpi_.receive_probed(message.bytes.data(), count, match);
    check(message);
    return true;
  }

  /// Takes finished messages off the list, in order for each peer.
  template <class Finish>
  void retire(std::list<Message>& messages, const Finish& finish) {
    std::vector<int> unfinished;
    for (auto message = messages.begin(); message != messages.end();) {
      if (is_lost(message->peer)) {
        bytes_ -= message->bytes.size();
        abandoned_.splice(abandoned_.end(), messages, message++);
        continue;
      }
      bool done = false;
      if (std::ranges::find(unfinished, message->peer) == unfinished.end()) {
        done = mpi_.test(&message->request);
        check(*message);
        // Later messages must not pass one that has failed.
        done &= !message->has_failed;
        if (!done) unfinished.push_back(message->peer);
      }
      if (!done) {
        ++message;
        continue;
      }
      bytes_ -= message->bytes.size();
      finish(*message);
      message = messages.erase(message);
    }
  }

  const MekongMpi& mpi_;
  MekongMpiWorld world_{};
  std::list<Message> leaving_, arriving_;
  std::list<Message> abandoned_; ///< MPI may still use their bytes.
  std::optional<Failures> failures_;
  std::list<Direct> direct_;
  std::size_t bytes_ = 0;
};

} // namespace

std::unique_ptr<Transport> open_transport(const Launch& launch) {
  return std::make_unique<MpiTransport>(launch);
}

std::string describe_transport() { return library_of(load_mpi(std::nullopt)); }

} // namespace mekong::cluster
