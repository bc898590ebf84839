#include "runtime/engine/ordered_pool.h"

#include <algorithm>
#include <utility>

namespace mekong {
namespace {

/// A program that runs ahead of the devices may hold this share of their memory in freed blocks.
constexpr Offset retired_share = 16;

bool is_idle(const Allocation& allocation) {
  return std::all_of(allocation.replicas.begin(), allocation.replicas.end(),
                     [](const Replica& replica) { return replica.users().reached(); });
}

} // namespace

SharedAllocation OrderedPool::allocate(std::size_t bytes) {
  const auto fits = std::find_if(retired_.begin(), retired_.end(), [&](const auto& allocation) {
    return static_cast<std::size_t>(allocation->bounds.payload.size()) == bytes;
  });
  if (fits != retired_.end()) {
    SharedAllocation reused = *fits;
    retired_.erase(fits);
    return reused;
  }
  make_room(bytes);
  return memory_.allocate(MemoryKind::device, bytes);
}

void OrderedPool::make_room(std::size_t bytes) {
  if (retired_.empty()) return;
  const Offset capacity = memory_.arena().capacity();
  const bool is_tight = std::cmp_greater(bytes, capacity - memory_.device_bytes_in_use());
  trim(is_tight ? 0 : capacity / retired_share);
}

bool OrderedPool::is_retired(const SharedAllocation& allocation) const {
  return std::find(retired_.begin(), retired_.end(), allocation) != retired_.end();
}

void OrderedPool::trim(Offset bytes) {
  Offset held = 0;
  for (const SharedAllocation& allocation : retired_) held += allocation->bounds.payload.size();
  std::erase_if(retired_, [&](const SharedAllocation& allocation) {
    if (held <= bytes && !is_idle(*allocation)) return false;
    held -= allocation->bounds.payload.size();
    memory_.free(*allocation);
    return true;
  });
}

} // namespace mekong
