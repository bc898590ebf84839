// The host memory that a described GPU can reach by itself. A driver stages all other.
#pragma once

#include "runtime/devices/queue.h"

#include <map>
#include <mutex>

namespace mekong::prediction {

/// Any thread may call it.
class PinnedRanges {
public:
  void add(const void* memory, Offset bytes) {
    const std::lock_guard lock(mutex_);
    sizes_[reinterpret_cast<Address>(memory)] = bytes;
  }
  void remove(const void* memory) {
    const std::lock_guard lock(mutex_);
    sizes_.erase(reinterpret_cast<Address>(memory));
  }
  bool contains(Address address) const {
    const std::lock_guard lock(mutex_);
    auto range = sizes_.upper_bound(address);
    if (range == sizes_.begin()) return false;
    --range;
    return address - range->first < static_cast<Address>(range->second);
  }

private:
  mutable std::mutex mutex_;
  std::map<Address, Offset> sizes_;
};

} // namespace mekong::prediction
