// The life of the runtime within a process. Nothing here is ever destroyed, so calls from static
// destructors work like any others.
#include "runtime/api/api.h"
#include "runtime/api/driver_guard.h"
#include "runtime/api/plugins.h"
#include "runtime/cluster/job.h"
#include "runtime/devices/interop.h"
#include "runtime/insight/output_file.h"

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>

namespace mekong::api {
namespace {

std::atomic<Engine*> started = nullptr;
thread_local bool in_callback = false;
bool is_fork = false;
std::atomic<bool> has_begun_exit = false;
pid_t loading_process = 0;

Devices open_devices(FaultLatch& faults) {
  const std::string& job = settings().prediction_job;
  return job.empty() ? cluster::open_devices(settings(), faults)
                     : prediction::open_devices(job, faults);
}

struct Outputs {
  insight::OutputFile report{"MEREPORT", settings().report_path};
  insight::OutputFile trace{"METRACE", settings().trace_path};
};
Outputs* outputs = nullptr;

[[gnu::constructor]] void on_load() {
  loading_process = getpid();
  prediction::Call::are_timed = !settings().prediction_job.empty();
  cluster::join(settings());
  outputs = new Outputs;
  outputs->trace.yield_to(outputs->report);
}

/// Runs before a GPU's driver shuts down, so that queued work ends and its output appears.
void before_exit() {
  has_begun_exit = true;
  if (Engine* const running = running_engine()) guarded([&] { running->drain_for_exit(); });
}

/// Runs after the destructors of everything that links this library.
[[gnu::destructor]] void on_exit() {
  const bool writes = outputs && getpid() == loading_process &&
                      (outputs->report.is_wanted() || outputs->trace.is_wanted());
  guarded([&] {
    Engine* const finishing = writes && !started ? &engine() : running_engine();
    if (!finishing) return;
    const std::string report = finishing->finish();
    if (!writes) return;
    outputs->report.write([&](std::ostream& out) { out << report; });
    outputs->trace.write([&](std::ostream& out) { finishing->write_trace(out); });
  });
  cluster::leave();
}

} // namespace

const Settings& settings() {
  static const Settings* const read = [] {
    try {
      auto* const settings = new Settings(read_settings(std::getenv));
      set_log_level(settings->log_level);
      return settings;
    } catch (const std::invalid_argument& bad_value) {
      log_line(bad_value.what());
      std::_Exit(EXIT_FAILURE);
    }
  }();
  return *read;
}

InCallback::InCallback() { in_callback = true; }
InCallback::~InCallback() { in_callback = false; }

Engine& engine() {
  if (in_callback) throw Error(cudaErrorNotPermitted, "a stream callback must not call CUDA");
  static const cudaError_t failure = guarded([] {
    started = new Engine(settings(), open_devices);
    // In a job, MPI calls the driver for libmekong, on threads that gathering would wait for.
    if (const Engine& fresh = *started;
        fresh.interop() && fresh.device_count() > 1 && !cluster::is_in_job())
      guard_driver();
    std::atexit(before_exit);
    // Exit handlers run in reverse, and this one limits the wait in the one above.
    cluster::watch_exit();
    pthread_atfork(nullptr, nullptr, [] { is_fork = true; });
  });
  require(failure == cudaSuccess, failure);
  // The devices' threads stayed behind, so any wait would last for ever.
  if (is_fork)
    throw Error(cudaErrorInitializationError,
                "CUDA cannot be used in a fork of a process that has used it");
  Engine& running = *started;
  if (Interop* const interop = running.interop()) {
    if (running.device_count() > 1) watch_for_plugins();
    if (enter_guarded(running, *interop)) running.admit_outsider();
  }
  return running;
}

bool is_exiting() { return has_begun_exit; }

Engine* running_engine() {
  // A callback may end the process, and cannot wait for itself.
  return is_fork || in_callback ? nullptr : started.load();
}

} // namespace mekong::api
