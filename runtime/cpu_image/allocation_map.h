// Where a device's allocations lie, so that a launch can tell whether two pointers share one.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>

namespace mekong::cpu {

/// Any thread may use it.
class AllocationMap {
public:
  void add(std::uintptr_t begin, std::uintptr_t end) {
    const std::scoped_lock lock(mutex_);
    ends_[begin] = end;
  }
  void remove(std::uintptr_t begin) {
    const std::scoped_lock lock(mutex_);
    ends_.erase(begin);
  }
  /// The beginning of the allocation that holds `address`, or zero.
  std::uintptr_t find(std::uintptr_t address) const {
    const std::scoped_lock lock(mutex_);
    const auto below = ends_.lower_bound(address);
    return below != ends_.end() && address < below->second ? below->first : 0;
  }

private:
  mutable std::mutex mutex_;
  std::map<std::uintptr_t, std::uintptr_t, std::greater<>> ends_;
};

} // namespace mekong::cpu
