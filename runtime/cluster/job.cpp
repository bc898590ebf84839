#include "runtime/cluster/job.h"

#include "runtime/cluster/command_tree.h"
#include "runtime/cluster/dispatcher.h"
#include "runtime/cluster/placement.h"
#include "runtime/cluster/remote_device.h"
#include "runtime/cluster/server.h"
#include "runtime/cluster/surroundings.h"
#include "runtime/devices/cpu/cores.h"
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
/// How long rank 0 waits for the next rank to greet it, once MPI has started on all of them.
constexpr std::chrono::seconds greeting_time{7};
/// Launchers pass few variables to other machines, so rank 0 passes these on.
constexpr const char* forwarded_variables[] = {"MEDEVICES", "MELOGLEVEL", "MEDEBUG",
                                               "MECLUSTER", "MEMEMORY",   "MECHECKPOINTS"};

struct Job {
  explicit Job(const Launch& launch) : link(open_transport(launch)) {}

  Link link;
  CommandWriter commands{link};
  pid_t process = getpid();
  Tenancy tenancy{};
  Payload payload{};

  // The rest is rank 0's alone.
  std::vector<int> machines{}; ///< For each rank, the lowest on its machine.
  bool compresses = false, is_direct = false;
  std::atomic<Hub*> hub = nullptr;
  std::optional<Isolation> isolation{};
  std::optional<TransferAgent> transfer_agent{};
  std::optional<Dispatcher> dispatcher{};
};

/// Never destroyed, like the engine.
Job* job = nullptr;

/// Names the first rank that has not greeted, if the wait is in vain.
Frame next_greeting(Link& link, const std::vector<bool>& has_greeted, bool is_patient) {
  const Instant deadline = Instant::clock::now() + greeting_time;
  std::optional<Frame> greeting;
  link.wait_until([&] {
    greeting = link.try_take(channel::greetings);
    return greeting || (!is_patient && Instant::clock::now() > deadline);
  });
  // This rank itself may have been paused.
  if (!greeting) link.poll();
  if (!greeting) greeting = link.try_take(channel::greetings);
  if (greeting) return std::move(*greeting);
  end_job(
      text("rank {} has started MPI but does not answer: it may run another program, or another "
           "MPI than {}",
           std::find(has_greeted.begin() + 1, has_greeted.end(), false) - has_greeted.begin(),
           link.library()));
}

/// Checks the other ranks' builds, and settles on what all of them can do.
std::vector<Resources> read_greetings(Link& link, const ClusterSettings& asked) {
  const std::uint64_t build = build_fingerprint();
  const std::string own_library = link.library();
  std::vector<Resources> ranks(link.size(), own_resources());
  std::vector<bool> has_greeted(link.size());
  job->compresses = !asked.uncompressed && Compressor::is_available();
  std::optional<int> unaware;
  if (!link.is_cuda_aware()) unaware = 0;
  for (int greeted = 1; greeted < link.size(); ++greeted) {
    Frame greeting = next_greeting(link, has_greeted, asked.patient);
    has_greeted[greeting.source()] = true;
    if (greeting.read<std::uint64_t>() != build)
      end_job(text("rank {} runs a different build of the program or of libmekong than rank 0",
                   greeting.source()));
    if (const std::string library = greeting.read_string(); library != own_library)
      end_job(text("rank {} uses {}, but rank 0 uses {}", greeting.source(), library, own_library));
    ranks[greeting.source()] = {greeting.read_string(), greeting.read_string(),
                                greeting.read<Offset>(), greeting.read_vector<GroupLimit>()};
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
    job->machines.push_back(std::ranges::find(ranks, rank.machine, &Resources::machine) -
                            ranks.begin());
  if (settings.cluster.isolate && job->machines[1] != 0)
    end_job("MECLUSTER=isolate needs rank 1 on the same machine as rank 0");
  std::string variables;
  for (const char* name : forwarded_variables) {
    const char* const value = std::getenv(name);
    encode(variables, std::string_view(value ? value : ""));
  }
  // Under isolation, rank 0 takes no share of anything.
  const int first = settings.cluster.isolate;
  const std::vector<Tenancy> shares = divide_machines(std::span(ranks).subspan(first));
  for (int rank = 1; rank < link.size(); ++rank) {
    const Tenancy& share = shares[rank - first];
    link.post(
        rank, channel::greetings,
        encoded(share.cores, share.memory_bytes, share.ranks_on_machine, share.is_first_rank) +
            variables);
  }
  link.flush();
  job->tenancy = shares.front();
}

Settings greet_first_rank(Link& link) {
  const auto [machine, cores, installed_bytes, limits] = own_resources();
  link.post(0, channel::greetings,
            encoded(build_fingerprint(), link.library(), machine, cores, installed_bytes, limits,
                    Compressor::is_available(), link.is_cuda_aware()));
  Frame welcome = link.take(channel::greetings);
  job->tenancy = {welcome.read<Portion>(), welcome.read<std::optional<Offset>>(),
                  welcome.read<unsigned>(), welcome.read<bool>()};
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

/// Asks all ranks which GPUs they see, and deals those. This starts the driver, and so must wait
/// for the program's first call: until then, that may still fork.
std::vector<std::vector<GpuClaim>> place_on_gpus(Hub& hub, const Settings& settings) {
  std::vector<Parcel> requests;
  for (int rank = 1; rank < job->link.size(); ++rank)
    requests.push_back(hub.request({rank}, DeviceCommand::list_gpus));
  std::vector<std::vector<GpuId>> seen(1);
  if (!settings.cluster.isolate) seen[0] = wanted_gpus(settings, true);
  for (int rank = 1; const Parcel request : requests)
    seen.push_back(hub.results(request, rank++).value().read_vector<GpuId>());
  return deal_gpus(seen);
}

/// Ranks may be confined to the same few cores of a large machine.
unsigned ranks_for_each_core() {
  const auto ratio = [](unsigned ranks, unsigned cores) { return (ranks + cores - 1) / cores; };
  return std::max({1U, ratio(job->tenancy.ranks_on_machine, std::thread::hardware_concurrency()),
                   ratio(job->tenancy.cores.count, cpu::usable_processors())});
}

void do_chores() {
  job->commands.send_if_overdue();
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
  if (!settings.checkpoint_folder.empty()) link.expect_losses();
  link.start_background(!settings.cluster.patient, ranks_for_each_core());
  serve(link, job->payload, settings, job->tenancy);
  close_link();
  // The program's destructors must not run, since its initialisers never did.
  std::_Exit(EXIT_SUCCESS);
}

void expect_losses(const ClusterSettings& asked) {
  if (asked.direct || asked.isolate)
    end_job("MECHECKPOINTS does not work with MECLUSTER=direct or MECLUSTER=isolate");
  job->link.expect_losses();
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

/// False if the job turns out to have only this rank.
bool connect(const Launch& launch) try {
  job = new Job(launch);
  gpu::excuse_new_libraries();
  if (job->link.size() > 1) return true;
  std::exchange(job, nullptr)->link.close();
  return false;
} catch (const std::runtime_error& failure) {
  // If there are other ranks, they know it, and end the job.
  if (!launch.is_surely_one_of_several()) return false;
  log(Topic::always,
      "rank {} cannot join the other ranks: {} (MEMPI chooses another MPI, and with MECLUSTER=off "
      "each rank runs the whole program on its own)",
      launch.rank, failure.what());
  ask_launcher_to_end_job();
  std::_Exit(EXIT_FAILURE);
}

bool enter_job(const Settings& settings) {
  if (settings.cluster.off || uses_mpi_itself()) return false;
  if (leads_unconnected_tasks())
    log(Topic::always, "srun offers no PMI, so each task runs the whole program on its own (use "
                       "--mpi=pmix or --mpi=pmi2; MECLUSTER=off says that this is meant)");
  const std::optional<Launch> launch = find_launch();
  if (!launch) return false;
  if (was_loaded_at_start()) return connect(*launch);
  if (launch->is_surely_one_of_several())
    log(Topic::always, "libmekong was loaded by dlopen, so each rank runs on its own "
                       "(MECLUSTER=off says that this is meant)");
  return false;
}

} // namespace

void join(const Settings& settings) {
  if (!enter_job(settings)) {
    if (!settings.cluster.isolate) return;
    end_job("MECLUSTER=isolate needs a second rank to hold the device, as in 'mpirun -np 2 ./app', "
            "and a program that links libmekong and leaves MPI to it");
  }
  try {
    if (job->link.rank() != 0) run_server(job->link);
    if (!settings.checkpoint_folder.empty()) expect_losses(settings.cluster);
    welcome_ranks(job->link, settings);
    job->link.start_background(!settings.cluster.patient, ranks_for_each_core(), do_chores);
  } catch (const std::exception&) {
    report_failure();
  }
  // Programs that this one starts inherit the launcher's variables, but are no ranks.
  setenv("MECLUSTER", "off", true);
}

bool is_in_job() { return job != nullptr; }

Devices open_devices(const Settings& settings, FaultLatch& faults) {
  if (!job) return mekong::open_devices(settings, faults);
  if (getpid() != job->process)
    throw Error(cudaErrorInitializationError, "CUDA cannot be used in a fork of a rank");
  Hub& hub = *(job->hub = new Hub(job->link, job->commands, faults, job->machines));
  job->link.roster().report_to(faults);
  Isolation* home = settings.cluster.isolate ? &job->isolation.emplace(hub) : nullptr;
  const std::vector<std::vector<GpuClaim>> gpus = place_on_gpus(hub, settings);
  job->tenancy.gpus = gpus.front();
  std::vector<Parcel> requests;
  for (int rank = 1; rank < job->link.size(); ++rank)
    requests.push_back(hub.request({rank}, DeviceCommand::open,
                                   encoded(gpus[rank], bandwidths_from(rank, hub.network()))));
  Devices devices = home ? Devices() : mekong::open_devices(settings, faults, job->tenancy);
  TransferAgent& transfer_agent =
      job->transfer_agent.emplace(job->link, home ? nullptr : devices.front().get(), job->payload,
                                  bandwidths_from(0, hub.network()));
  Communicator& communicator =
      job->dispatcher.emplace(hub, transfer_agent, devices, job->is_direct);
  Interop* const interop = devices.empty() ? nullptr : devices.front()->interop();
  const bool stays_on_one_gpu = interop && interop->is_active();
  if (stays_on_one_gpu)
    log(Topic::always,
        "the other ranks stay idle, because code other than libmekong can reach device memory");
  else if (interop)
    interop->note_other_ranks();
  for (int rank = 1; const Parcel request : requests) {
    Frame found = hub.results(request, rank++).value();
    if (stays_on_one_gpu) continue;
    for (unsigned number = 0; found.size() > 0; ++number)
      devices.push_back(make_remote_device(hub, communicator, {found.source(), number},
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
  job->commands.send_with(command_tree::everyone, header_of(DeviceCommand::leave), {});
  close_link();
}

} // namespace mekong::cluster
