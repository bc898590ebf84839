#include "runtime/cpu_image/stray_accesses.h"

#include "runtime/cpu_image/worker.h"

#include <driver_types.h>

#include <csignal>
#include <mutex>

namespace mekong::cpu {
namespace {

struct sigaction previous_for_segv, previous_for_bus;

void on_fault(int signal, siginfo_t* info, void* context) {
  const bool was_sent = info->si_code <= 0;
  if (Worker* worker = Worker::running(); worker && !was_sent)
    worker->fail(cudaErrorIllegalAddress,
                 "an illegal memory access; MEDEBUG=check finds its line and block");

  const struct sigaction& previous_handler =
      signal == SIGBUS ? previous_for_bus : previous_for_segv;
  if (previous_handler.sa_flags & SA_SIGINFO)
    return previous_handler.sa_sigaction(signal, info, context);
  if (previous_handler.sa_handler != SIG_DFL && previous_handler.sa_handler != SIG_IGN)
    return previous_handler.sa_handler(signal);
  // A real fault happens again when this returns.
  sigaction(signal, &previous_handler, nullptr);
  if (was_sent) std::raise(signal);
}

} // namespace

void catch_stray_accesses() {
  static std::once_flag installed;
  std::call_once(installed, [] {
    struct sigaction handler{};
    handler.sa_sigaction = on_fault;
    // `fail` does not return, so the signal must not stay blocked.
    handler.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
    sigaction(SIGSEGV, &handler, &previous_for_segv);
    // On x86-64, a number that is no address raises this one if it is in certain registers.
    sigaction(SIGBUS, &handler, &previous_for_bus);
  });
}

} // namespace mekong::cpu
