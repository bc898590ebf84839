// Open MPI, loaded at run time so that programs without a launcher never depend on it.
#include "runtime/cluster/transport.h"
#include "runtime/support/log.h"

#include <dlfcn.h>
#include <mpi.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <list>
#include <stdexcept>
#include <vector>

namespace mekong::cluster {
namespace {

/// Open MPI 3 to 5.
constexpr const char* library_name = "libmpi.so.40";
constexpr int tag = 0;
/// Those of direct transfers follow. UCX allows twice as many.
constexpr int direct_tags = 1 << 22;

void* symbol(const char* name) {
  // Its plug-ins look for its symbols in the global scope.
  static void* const library = dlopen(library_name, RTLD_NOW | RTLD_GLOBAL);
  if (!library) throw std::runtime_error(text("cannot load Open MPI: {}", dlerror()));
  // A preloaded layer over MPI comes first there, as it would for a program that links MPI.
  void* const address = dlsym(RTLD_DEFAULT, name);
  if (!address) throw std::runtime_error(text("{} does not have {}", library_name, name));
  return address;
}

/// A call that fails ends the job, by MPI's default error handler.
struct Mpi {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares that name.
#define MEKONG_MPI(name) decltype(&MPI_##name) name = decltype(&MPI_##name)(symbol("MPI_" #name))
  MEKONG_MPI(Init_thread);
  MEKONG_MPI(Finalize);
  MEKONG_MPI(Comm_rank);
  MEKONG_MPI(Comm_size);
  MEKONG_MPI(Isend);
  MEKONG_MPI(Irecv);
  MEKONG_MPI(Improbe);
  MEKONG_MPI(Imrecv);
  MEKONG_MPI(Get_count);
  MEKONG_MPI(Test);
#undef MEKONG_MPI
  MPI_Comm world = static_cast<MPI_Comm>(symbol("ompi_mpi_comm_world"));
  MPI_Datatype byte = static_cast<MPI_Datatype>(symbol("ompi_mpi_byte"));
};

/// Sets whether a poll that finds nothing gives up the core, and returns the former setting. That
/// suits MPI's own waits, but would cost each of our polls whole time slices.
bool set_yielding(bool yields) {
  void* const setter = dlsym(RTLD_DEFAULT, "opal_progress_set_yield_when_idle");
  return setter && reinterpret_cast<bool (*)(bool)>(setter)(yields);
}

class OpenMpi final : public Transport {
public:
  OpenMpi() {
    int provided = 0;
    mpi_.Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    if (provided < MPI_THREAD_SERIALIZED)
      throw std::runtime_error("this build of Open MPI does not support threads");
    mpi_.Comm_rank(mpi_.world, &rank_);
    mpi_.Comm_size(mpi_.world, &size_);
    yielded_ = set_yielding(false);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  std::size_t bytes_under_way() const override { return bytes_ + direct_.size(); }
  void close() override {
    set_yielding(yielded_);
    mpi_.Finalize();
  }

  void send(int rank, std::string message) override {
    if (message.size() > INT_MAX) throw std::length_error("a message is too long for MPI");
    Message& sent = leaving_.emplace_back(Message{rank, std::move(message)});
    bytes_ += sent.bytes.size();
    mpi_.Isend(sent.bytes.data(), sent.bytes.size(), mpi_.byte, rank, tag, mpi_.world,
               &sent.request);
  }

  bool is_cuda_aware() const override {
    void* const query = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    return query && reinterpret_cast<int (*)()>(query)() != 0;
  }

  void start(const DirectTransfer& transfer, std::function<void()> finish) override {
    const auto& [sends, peer, label, memory, bytes] = transfer;
    const int own_tag = tag + 1 + label % direct_tags;
    MPI_Request* const request = &direct_.emplace_back(Direct{std::move(finish)}).request;
    if (sends)
      mpi_.Isend(memory, bytes, mpi_.byte, peer, own_tag, mpi_.world, request);
    else
      mpi_.Irecv(memory, bytes, mpi_.byte, peer, own_tag, mpi_.world, request);
  }

  void progress(const Deliver& deliver) override {
    while (start_receiving()) {
    }
    retire(arriving_, [&](Message& message) { deliver(message.peer, std::move(message.bytes)); });
    retire(leaving_, [](Message&) {});
    direct_.remove_if([&](Direct& transfer) {
      int done = 0;
      mpi_.Test(&transfer.request, &done, MPI_STATUS_IGNORE);
      if (done) transfer.finish();
      return done != 0;
    });
  }

private:
  struct Message {
    int peer;
    std::string bytes;
    MPI_Request request{};
  };

  struct Direct {
    std::function<void()> finish;
    MPI_Request request{};
  };

  bool start_receiving() {
    int found = 0, count = 0;
    MPI_Message match{};
    MPI_Status status;
    mpi_.Improbe(MPI_ANY_SOURCE, tag, mpi_.world, &found, &match, &status);
    // A probe looks before it makes progress, so it misses what it has just let in.
    if (!found) mpi_.Improbe(MPI_ANY_SOURCE, tag, mpi_.world, &found, &match, &status);
    if (!found) return false;
    mpi_.Get_count(&status, mpi_.byte, &count);
    Message& message = arriving_.emplace_back(Message{status.MPI_SOURCE, std::string(count, 0)});
    bytes_ += count;
    mpi_.Imrecv(message.bytes.data(), count, mpi_.byte, &match, &message.request);
    return true;
  }

  /// Takes finished messages off the list, in order for each peer.
  template <class Finish>
  void retire(std::list<Message>& messages, const Finish& finish) {
    std::vector<int> unfinished;
    for (auto message = messages.begin(); message != messages.end();) {
      int done = 0;
      if (std::ranges::find(unfinished, message->peer) == unfinished.end()) {
        mpi_.Test(&message->request, &done, MPI_STATUS_IGNORE);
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

  Mpi mpi_;
  int rank_ = 0, size_ = 1;
  bool yielded_ = false;
  std::list<Message> leaving_, arriving_;
  std::list<Direct> direct_;
  std::size_t bytes_ = 0;
};

} // namespace

std::unique_ptr<Transport> open_transport() { return std::make_unique<OpenMpi>(); }

std::string describe_transport() {
  char words[MPI_MAX_LIBRARY_VERSION_STRING] = "";
  int length = 0;
  void* const get_version = symbol("MPI_Get_library_version");
  reinterpret_cast<decltype(&MPI_Get_library_version)>(get_version)(words, &length);
  return {words, std::strcspn(words, ",")};
}

} // namespace mekong::cluster
