#include "runtime/scheduling/host_work.h"

#include <utility>

namespace mekong {
namespace {

/// A kernel is hidden if at most this share of its time is awaited.
constexpr double max_awaited_share = 0.1;
/// Splitting would end the wait sooner only if the host's work is shorter than this share of the
/// kernels', since that work then slows down in turn.
constexpr double hiding_share = 0.75;

} // namespace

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
      std::chrono::duration<double>(now - last_launch_).count() >= hiding_share * queued;
  for (Seconds* kernel : pending_)
    (is_hidden ? kernel->hidden : kernel->awaited) += std::exchange(kernel->pending, 0);
  pending_.clear();
}

void HostWork::conclude() {
  const std::lock_guard lock(mutex_);
  for (const auto& [kernel, seconds] : kernels_)
    kernel->is_hidden = seconds.awaited < max_awaited_share * seconds.hidden;
}

} // namespace mekong
