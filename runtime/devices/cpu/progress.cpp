#include "runtime/devices/cpu/progress.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace mekong::cpu {
namespace {

constexpr std::chrono::microseconds polling_time{300};

} // namespace

void Progress::advance() {
  if (++value_ < lowest_awaited_.load()) return;
  {
    const std::lock_guard lock(mutex_);
    lowest_awaited_ = nobody;
  }
  advanced_.notify_all();
}

bool Progress::wait_for(std::uint64_t target, std::optional<std::chrono::milliseconds> patience) {
  if (value() >= target) return true;
  // Yielding, because the thread that is awaited may need this very core.
  const auto deadline = std::chrono::steady_clock::now() + polling_time;
  do {
    std::this_thread::yield();
    if (value() >= target) return true;
  } while (std::chrono::steady_clock::now() < deadline);

  std::unique_lock lock(mutex_);
  const auto reached = [&] {
    if (value() >= target) return true;
    lowest_awaited_ = std::min(lowest_awaited_.load(), target);
    return value() >= target;
  };
  if (patience) return advanced_.wait_for(lock, *patience, reached);
  advanced_.wait(lock, reached);
  return true;
}

} // namespace mekong::cpu
