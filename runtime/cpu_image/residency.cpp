#include "runtime/cpu_image/residency.h"

#include "runtime/cpu_image/image_format.h"

#include <algorithm>
#include <ctime>
#include <thread>
#include <utility>

namespace mekong::cpu {
namespace {

/// No multiprocessor of a GPU holds more.
constexpr std::size_t blocks_per_multiprocessor = 32, warps_per_multiprocessor = 64;
/// About what the largest GPUs hold, since programs also choose their grids without asking.
constexpr std::size_t max_extra_warps = 8192;

/// A lock among the resident threads changes hands within this many passes.
constexpr unsigned patience_passes = 16;
/// Beyond the promise, the cause is more often a host thread that is not running just now.
constexpr std::chrono::milliseconds patience_per_multiprocessor{10};

constexpr std::chrono::milliseconds short_stall{1}, nap{1}, rest{500};

std::chrono::nanoseconds own_processor_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

} // namespace

Residency::Residency(BlockSupply& supply, std::size_t threads_per_block,
                     std::atomic<std::size_t>& known_need)
    : supply_(supply), known_need_(known_need),
      warps_per_block_((threads_per_block + format::warp_size - 1) / format::warp_size),
      promised_blocks_(std::clamp<std::size_t>(warps_per_multiprocessor / warps_per_block_, 1,
                                               blocks_per_multiprocessor)),
      capacity_(promised_blocks_), is_helper_(supply.host_threads++ > 0) {}

std::size_t Residency::blocks_to_admit(std::size_t resident, bool spun, bool thread_ended) {
  if (thread_ended) end_stall();
  if (supply_.is_empty()) return 0;
  if (spun && ++stalled_passes_ == patience_passes) {
    stall_start_ = Clock::now();
    processor_time_at_stall_ = own_processor_time();
  }
  if (rest_end_ && Clock::now() < *rest_end_) {
    if (resident == 0) std::this_thread::sleep_for(nap);
    return 0;
  }
  rest_end_.reset();
  if (resident == 0) return 1;
  if (!spun || stalled_passes_ % patience_passes != 0) return 0;
  if (resident == capacity_) {
    const auto patience = patience_per_multiprocessor * (resident / promised_blocks_);
    if (resident >= known_need_ && Clock::now() - stall_start_ < patience) return 0;
    capacity_ += grant_extra_blocks(resident);
    if (capacity_ > known_need_) known_need_ = capacity_;
  }
  return std::min(resident, capacity_ - resident);
}

// On a busy machine, each wait for a block of another host thread costs a time slice. A chain of
// such waits, as in a look-back scan, is then far faster on one thread.
void Residency::end_stall() {
  if (std::exchange(stalled_passes_, 0) < patience_passes || !is_helper_) return;
  const Clock::duration length = Clock::now() - stall_start_;
  if (length > short_stall && length > 2 * (own_processor_time() - processor_time_at_stall_))
    rest_end_ = Clock::now() + rest;
}

std::size_t Residency::grant_extra_blocks(std::size_t count) {
  std::size_t taken = supply_.extra_warps, granted = 0;
  do {
    granted = std::min(count, (max_extra_warps - taken) / warps_per_block_);
  } while (!supply_.extra_warps.compare_exchange_weak(taken, taken + granted * warps_per_block_));
  return granted;
}

} // namespace mekong::cpu
