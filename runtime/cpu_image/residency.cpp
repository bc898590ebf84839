#include "runtime/cpu_image/residency.h"

#include "runtime/cpu_image/image_format.h"

#include <algorithm>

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

} // namespace

Residency::Residency(BlockSupply& supply, std::size_t threads_per_block,
                     std::atomic<std::size_t>& known_need)
    : supply_(supply), known_need_(known_need),
      warps_per_block_((threads_per_block + format::warp_size - 1) / format::warp_size),
      promised_blocks_(std::clamp<std::size_t>(warps_per_multiprocessor / warps_per_block_, 1,
                                               blocks_per_multiprocessor)),
      capacity_(promised_blocks_) {}

std::size_t Residency::blocks_to_admit(std::size_t resident, bool spun, bool thread_ended) {
  if (thread_ended) stalled_passes_ = 0;
  if (resident == 0) return 1;
  if (!spun || supply_.is_empty()) return 0;
  if (++stalled_passes_ == patience_passes) stall_start_ = Clock::now();
  if (stalled_passes_ < patience_passes) return 0;
  if (resident == capacity_) {
    const auto patience = patience_per_multiprocessor * (resident / promised_blocks_);
    if (resident >= known_need_ && Clock::now() - stall_start_ < patience) return 0;
    capacity_ += grant_extra_blocks(resident);
    if (capacity_ > known_need_) known_need_ = capacity_;
  }
  stalled_passes_ = 0;
  return std::min(resident, capacity_ - resident);
}

std::size_t Residency::grant_extra_blocks(std::size_t count) {
  std::size_t taken = supply_.extra_warps, granted = 0;
  do {
    granted = std::min(count, (max_extra_warps - taken) / warps_per_block_);
  } while (!supply_.extra_warps.compare_exchange_weak(taken, taken + granted * warps_per_block_));
  return granted;
}

} // namespace mekong::cpu
