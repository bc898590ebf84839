#include "runtime/memory/ordered_pool.h"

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

SharedAllocation OrderedPool::take(BySize::iterator entry) {
  SharedAllocation allocation = std::move(*entry->second);
  retired_bytes_ -= entry->first;
  retired_.erase(entry->second);
  by_size_.erase(entry);
  return allocation;
}

SharedAllocation OrderedPool::allocate(std::size_t bytes, const MayFollow& may_follow) {
  const auto oldest = by_size_.lower_bound(static_cast<Offset>(bytes));
  if (oldest != by_size_.end() && std::cmp_equal(oldest->first, bytes) &&
      (!may_follow || may_follow((*oldest->second)->replica(Place::home).users()))) {
    SharedAllocation reused = take(oldest);
    memory_.revive(reused);
    return reused;
  }
  make_room(bytes);
  return memory_.allocate(MemoryKind::device, bytes);
}

void OrderedPool::retire(const SharedAllocation& allocation) {
  memory_.retire(allocation);
  const Offset bytes = allocation->bounds.payload.size();
  by_size_.emplace(bytes, retired_.insert(retired_.end(), allocation));
  retired_bytes_ += bytes;
}

void OrderedPool::make_room(std::size_t bytes) {
  if (retired_.empty()) return;
  const Offset capacity = memory_.arena().capacity();
  const bool is_tight = std::cmp_greater(bytes, capacity - memory_.device_bytes_in_use());
  trim(is_tight ? 0 : capacity / retired_share);
}

void OrderedPool::trim(Offset bytes) {
  while (!retired_.empty() && (retired_bytes_ > bytes || is_idle(*retired_.front())))
    memory_.free(*take(by_size_.lower_bound(retired_.front()->bounds.payload.size())));
}

} // namespace mekong
