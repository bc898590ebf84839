#include "runtime/cluster/job.h"

#include "runtime/cluster/dispatcher.h"
#include "runtime/cluster/remote_device.h"
#include "runtime/cluster/server.h"
#include "runtime/cluster/surroundings.h"
#include "runtime/devices/discovery.h"
#include "runtime/devices/gpu/outsiders.h"
#include "runtime/devices/interop.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace mekong::cluster {
namespace {

/// How long a program that has failed may wait at exit for work that is still queued.
constexpr std::chrono::seconds exit_time{5};
/// Launchers pass few variables to other machines, so rank 0 passes these on.
constexpr const char* forwarded_variables[] = {"MEDEVICES", "MELOGLEVEL", "MEDEBUG", "MECLUSTER",
                                               "MEMEMORY"};

struct Job {
  Link link{open_transport()};
  ScriptWriter scripts{link};
  pid_t process = getpid();
  Tenancy tenancy{};
  Payload payload{};

  // The rest is rank 0's alone.
  std::vector<int> machines{}; ///< For each rank, the lowest on its machine.
  bool compresses = false, is_direct = false;
  std::atomic<Hub*> hub = nullptr;
  std::optional<Isolation> isolation{};
  std::optional<Porter> porter{};
  std::optional<Dispatcher> dispatcher{};
};

/// Never destroyed, like the engine.
Job* job = nullptr;

Portion portion_of(std::span<const Resources> ranks, std::size_t rank,
                   std::string Resources::* resource) {
  Portion portion{0, 0};
  for (std::size_t other = 0; other < ranks.size(); ++other) {
    if (ranks[other].*resource != ranks[rank].*resource) continue;
    ++portion.count;
    portion.index += other < rank;
  }
  return portion;
}

Tenancy tenancy_of(std::span<const Resources> ranks, std::size_t rank, const Settings& settings) {
  // Under isolation, rank 0 takes no share of anything.
  if (settings.cluster.isolate && rank > 0) {
    ranks = ranks.subspan(1);
    --rank;
  }
  return {portion_of(ranks, rank, &Resources::memory), portion_of(ranks, rank, &Resources::cores),
          portion_of(ranks, rank, &Resources::gpus), rank == 0};
}

/// Checks the other ranks' builds, and settles on what all of them can do.
std::vector<Resources> read_greetings(Link& link, const ClusterSettings& asked) {
  const std::uint64_t build = build_fingerprint();
  std::vector<Resources> ranks(link.size(), own_resources());
  job->compresses = !asked.uncompressed && Compressor::is_available();
  std::optional<int> unaware;
  if (!link.is_cuda_aware()) unaware = 0;
  for (int greeted = 1; greeted < link.size(); ++greeted) {
    Frame greeting = link.take(channel::greetings);
    if (greeting.read<std::uint64_t>() != build)
      end_job(text("rank {} runs a different build of the program or of libmekong than rank 0",
                   greeting.source()));
    ranks[greeting.source()] = {greeting.read_string(), greeting.read_string(),
                                greeting.read_string()};
    job->compresses &= greeting.read<bool>();
    if (!greeting.read<bool>() && !unaware) unaware = greeting.source();
  }
  job->is_direct = asked.direct && !unaware;
  if (asked.direct && unaware)
    log(Topic::always,
        "MECLUSTER asks for direct transfer, but the MPI of rank {} is not CUDA-aware, so data "
        "passes through pinned memory",
        *unaware);
  return ranks;
}

/// Tells each rank its settings and its part of its machine.
void welcome_ranks(Link& link, const Settings& settings) {
  const std::vector<Resources> ranks = read_greetings(link, settings.cluster);
  for (const Resources& rank : ranks)
    job->machines.push_back(std::ranges::find(ranks, rank.memory, &Resources::memory) -
                            ranks.begin());
  if (settings.cluster.isolate && job->machines[1] != 0)
    end_job("MECLUSTER=isolate needs rank 1 on the same machine as rank 0");
  std::string variables;
  for (const char* name : forwarded_variables) {
    const char* const value = std::getenv(name);
    encode(variables, std::string_view(value ? value : ""));
  }
  for (int rank = 1; rank < link.size(); ++rank)
    link.post(rank, channel::greetings, encoded(tenancy_of(ranks, rank, settings)) + variables);
  link.flush();
  job->tenancy = tenancy_of(ranks, 0, settings);
}

Settings greet_first_rank(Link& link) {
  const auto [memory, cores, gpus] = own_resources();
  link.post(0, channel::greetings,
            encoded(build_fingerprint(), memory, cores, gpus, Compressor::is_available(),
                    link.is_cuda_aware()));
  Frame welcome = link.take(channel::greetings);
  job->tenancy = welcome.read<Tenancy>();
  // A rank that was given devices of its own keeps them.
  for (const char* name : forwarded_variables)
    setenv(name, welcome.read_string().c_str(), name != std::string_view("MEDEVICES"));
  Settings settings = read_settings(std::getenv);
  // Rank 0 alone measures and remembers.
  settings.models_path.clear();
  return settings;
}

/// See `Compressor`. Within a machine, a copy is always faster.
std::vector<double> bandwidths_from(int rank, const Network& network) {
  std::vector<double> bandwidths(job->link.size());
  for (int other = 0; other < job->link.size(); ++other)
    if (job->compresses && !network.shares_machine(rank, other))
      bandwidths[other] = network.speed(rank, other).bytes_per_second;
  return bandwidths;
}

bool has_own_core() { return job->tenancy.memory.count <= std::thread::hardware_concurrency(); }

void do_chores() {
  job->scripts.send_if_overdue();
  if (Hub* const hub = job->hub) hub->read_stamps();
}

void close_link() {
  const auto& [sent, received, saved] = job->payload;
  log(Topic::devices,
      "rank {} sent {} and received {} bytes of data, saved {} by compression, and sent {} bytes "
      "of commands",
      job->link.rank(), sent.load(), received.load(), saved.load(), job->link.command_bytes());
  job->link.close();
}

/// For an exception that ends a rank, on whichever thread.
[[noreturn]] void report_failure() {
  const std::string rank = job ? text("rank {}", job->link.rank()) : "this rank";
  try {
    if (const std::exception_ptr failure = std::current_exception())
      std::rethrow_exception(failure);
  } catch (const std::bad_alloc&) {
    end_job(rank + " has run out of memory");
  } catch (const Error& error) {
    if (error.code() == cudaErrorMemoryAllocation) end_job(rank + " has run out of memory");
    if (error.code() == cudaErrorNoDevice && !*error.what()) end_job(rank + " has no device");
    end_job(text("{} has failed with CUDA error {}: {}", rank, int{error.code()}, error.what()));
  } catch (const std::exception& error) {
    end_job(text("{} has failed: {}", rank, error.what()));
  }
  end_job(rank + " has failed");
}

[[noreturn]] void run_server(Link& link) {
  std::set_terminate(report_failure);
  const Settings settings = greet_first_rank(link);
  set_log_level(settings.log_level);
  link.start_background(!settings.cluster.patient, has_own_core());
  serve(link, job->payload,
        [&](FaultLatch& faults) { return mekong::open_devices(settings, faults, job->tenancy); });
  close_link();
  // The program's destructors must not run, since its initialisers never did.
  std::_Exit(EXIT_SUCCESS);
}

void limit_failed_exit(int status, void*) {
  if (status == EXIT_SUCCESS || getpid() != job->process) return;
  std::thread([status] {
    std::this_thread::sleep_for(exit_time);
    // Flushes every stream as `exit` would, without waiting for those that are in use.
    fcloseall();
    end_job(text("rank 0 has exited with status {}, so unfinished work is dropped", status),
            status);
  }).detach();
}

} // namespace

void join(const Settings& settings) {
  if (const char* const variable = foreign_launcher_variable();
      variable && !settings.cluster.off && !uses_mpi_itself() && was_loaded_at_start())
    end_job(text("{} shows a launcher whose ranks cannot be joined: use Open MPI's mpirun, or srun "
                 "--mpi=pmix (with MECLUSTER=off, each rank runs the whole program on its own)",
                 variable));
  const bool stays_apart = settings.cluster.off || !is_one_of_several_ranks() || uses_mpi_itself();
  if (settings.cluster.isolate && (stays_apart || !was_loaded_at_start()))
    end_job("MECLUSTER=isolate needs a second rank to hold the device, as in 'mpirun -np 2 ./app', "
            "and a program that links libmekong and leaves MPI to it");
  if (stays_apart) return;
  if (!was_loaded_at_start())
    return log(Topic::always, "libmekong was loaded by dlopen, so each rank runs on its own "
                              "(MECLUSTER=off says that this is meant)");
  try {
    job = new Job;
    gpu::excuse_new_libraries();
  } catch (const std::runtime_error& failure) {
    end_job(text("cannot join the other ranks: {} (with MECLUSTER=off, each runs on its own)",
                 failure.what()));
  }
  try {
    if (job->link.rank() != 0) run_server(job->link);
    welcome_ranks(job->link, settings);
    job->link.start_background(!settings.cluster.patient, has_own_core(), do_chores);
  } catch (const std::exception&) {
    report_failure();
  }
  // Programs that this one starts inherit the launcher's variables, but are no ranks.
  setenv("MECLUSTER", "off", true);
}

Devices open_devices(const Settings& settings, FaultLatch& faults) {
  if (!job) return mekong::open_devices(settings, faults);
  if (getpid() != job->process)
    throw Error(cudaErrorInitializationError, "CUDA cannot be used in a fork of a rank");
  Hub& hub = *(job->hub = new Hub(job->link, job->scripts, faults, job->machines));
  Isolation* home = settings.cluster.isolate ? &job->isolation.emplace(hub) : nullptr;
  std::vector<Parcel> requests;
  for (int rank = 1; rank < job->link.size(); ++rank)
    requests.push_back(
        hub.request({rank}, DeviceCommand::open, encoded(bandwidths_from(rank, hub.network()))));
  Devices devices = home ? Devices() : mekong::open_devices(settings, faults, job->tenancy);
  Porter& porter = job->porter.emplace(job->link, home ? nullptr : devices.front().get(),
                                       job->payload, bandwidths_from(0, hub.network()));
  Courier& courier = job->dispatcher.emplace(hub, porter, devices, job->is_direct);
  Interop* const interop = devices.empty() ? nullptr : devices.front()->interop();
  const bool stays_on_one_gpu = interop && interop->is_active();
  if (stays_on_one_gpu)
    log(Topic::always,
        "the other ranks stay idle, because code other than libmekong can reach device memory");
  else if (interop)
    interop->note_other_ranks();
  for (const Parcel request : requests) {
    Frame found = hub.results(request);
    if (stays_on_one_gpu) continue;
    for (unsigned number = 0; found.size() > 0; ++number)
      devices.push_back(make_remote_device(hub, courier, {found.source(), number},
                                           read_description(found), std::exchange(home, nullptr)));
    if (settings.devices.empty() && devices.back()->traits().kind > devices[0]->traits().kind)
      log(Topic::always, "rank {} has no GPU to use, so it runs on CPU devices", found.source());
  }
  return devices;
}

void watch_exit() {
  if (job && job->hub) on_exit(limit_failed_exit, nullptr);
}

void leave() {
  if (!job || getpid() != job->process) return;
  job->scripts.send_with(command_tree::everyone, header_of(DeviceCommand::leave), {});
  close_link();
}

} // namespace mekong::cluster
