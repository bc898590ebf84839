#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>

namespace mekong::cpu {

/// A counter that threads can wait on. A waiter polls for some microseconds, which hides the cost
/// of sleeping between short launches, and then sleeps until its own target is reached.
class alignas(64) Progress {
public:
  std::uint64_t value() const { return value_.load(); }
  void advance();
  /// False if it has slept for `patience` and the target is still not reached.
  bool wait_for(std::uint64_t target, std::optional<std::chrono::milliseconds> patience = {});

private:
  static constexpr std::uint64_t nobody = ~std::uint64_t{0};

  std::atomic<std::uint64_t> value_ = 0;
  std::atomic<std::uint64_t> lowest_awaited_ = nobody; ///< Among the sleepers.
  std::mutex mutex_;
  std::condition_variable advanced_;
};

} // namespace mekong::cpu
