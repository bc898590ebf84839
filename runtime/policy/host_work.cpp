#include "runtime/policy/host_work.h"

#include "runtime/policy/tuning.h"

#include <utility>

namespace mekong {

void HostWork::note_launch(KernelMeasurements& kernel, double seconds, Instant now) {
  const std::lock_guard lock(mutex_);
  Seconds& of_kernel = kernels_[&kernel];
  if (of_kernel.pending == 0) pending_.push_back(&of_kernel);
  of_kernel.pending += seconds;
  last_launch_ = now;
}

void HostWork::note_wait(Instant now) {
  const std::lock_guard lock(mutex_);
  double queued = 0;
  for (const Seconds* kernel : pending_) queued += kernel->pending;
  const bool is_hidden =
      std::chrono::duration<double>(now - last_launch_).count() >= tuning.hiding_share * queued;
  for (Seconds* kernel : pending_)
    (is_hidden ? kernel->hidden : kernel->awaited) += std::exchange(kernel->pending, 0);
  pending_.clear();
}

void HostWork::conclude() {
  const std::lock_guard lock(mutex_);
  for (const auto& [kernel, seconds] : kernels_)
    kernel->is_hidden = seconds.awaited < tuning.max_awaited_share * seconds.hidden;
}

} // namespace mekong
