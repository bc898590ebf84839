#include "runtime/memory/ordered_pool.h"

#include <algorithm>
#include <utility>

namespace mekong {
namespace {

/// A program that runs ahead of the devices may hold this share of their memory in freed blocks.
constexpr Offset retired_share = 16;
/// So many are kept in any case, for a program that allocates its scratch memory in every step.
constexpr std::size_t few_blocks = 16, few_sizes = 256;
/// CPU devices share their memory with the program itself.
constexpr Offset few_bytes = 64 << 20;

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

SharedAllocation OrderedPool::allocate_recycled(std::size_t bytes) {
  if (const auto freed = recurs_.find(static_cast<Offset>(bytes)); freed != recurs_.end())
    freed->second = true;
  const auto [first, last] = by_size_.equal_range(static_cast<Offset>(bytes));
  if (first == last || retired_.size() > few_blocks) return allocate(bytes);
  SharedAllocation reused =
      take(std::min_element(first, last, [](const auto& one, const auto& other) {
        return (*one.second)->base < (*other.second)->base;
      }));
  memory_.revive(reused);
  return reused;
}

void OrderedPool::retire(const SharedAllocation& allocation) {
  memory_.retire(allocation);
  const Offset bytes = allocation->bounds.payload.size();
  by_size_.emplace(bytes, retired_.insert(retired_.end(), allocation));
  retired_bytes_ += bytes;
}

void OrderedPool::free_recycled(const SharedAllocation& allocation, bool is_on_gpus) {
  const Offset bytes = allocation->bounds.payload.size();
  if (recurs_.size() > few_sizes) recurs_.clear();
  const Offset share = memory_.arena().smallest_limit() / retired_share;
  const bool has_room = retired_.size() < few_blocks &&
                        retired_bytes_ + bytes <= (is_on_gpus ? share : std::min(few_bytes, share));
  if (recurs_[bytes] && has_room)
    retire(allocation);
  else
    memory_.free(*allocation);
}

void OrderedPool::make_room(std::size_t bytes) {
  if (retired_.empty()) return;
  const Offset capacity = memory_.arena().capacity();
  const bool is_tight = std::cmp_greater(bytes, capacity - memory_.device_bytes_in_use());
  if (!is_tight && retired_.size() < few_blocks && retired_bytes_ <= few_bytes) return;
  trim(is_tight ? 0 : capacity / retired_share);
}

void OrderedPool::trim(Offset bytes) {
  while (!retired_.empty() && (retired_bytes_ > bytes || is_idle(*retired_.front())))
    memory_.free(*take(by_size_.lower_bound(retired_.front()->bounds.payload.size())));
}

} // namespace mekong
