// Decides how many blocks one host thread keeps alive at once.
//
// One at a time is fastest. But a block that spins may be waiting for one that has not started, so
// more are admitted for as long as all threads spin and none ends.
#pragma once

#include "runtime/cpu_image/cpu_image.h"

#include <chrono>

namespace mekong::cpu {

class Residency {
public:
  /// `known_need` is the most blocks that a host thread has had to hold for this kernel so far.
  Residency(BlockSupply& supply, std::size_t threads_per_block,
            std::atomic<std::size_t>& known_need);

  /// Call after each pass over the `resident` blocks. Returns how many more to start.
  std::size_t blocks_to_admit(std::size_t resident, bool spun, bool thread_ended);

  /// At least what the occupancy of a multiprocessor promises to the program.
  std::size_t promised_blocks() const { return promised_blocks_; }

private:
  using Clock = std::chrono::steady_clock;

  void end_stall();
  /// Takes up to `count` blocks from what the whole launch may hold beyond the promise.
  std::size_t grant_extra_blocks(std::size_t count);

  BlockSupply& supply_;
  std::atomic<std::size_t>& known_need_;
  std::size_t warps_per_block_, promised_blocks_, capacity_;
  std::uint64_t stalled_passes_ = 0;
  Clock::time_point stall_start_;
  std::chrono::nanoseconds processor_time_at_stall_{};
  bool is_helper_; ///< Another host thread came first, and goes on while this one rests.
  std::optional<Clock::time_point> rest_end_;
};

} // namespace mekong::cpu
