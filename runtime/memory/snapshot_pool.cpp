#include "runtime/memory/snapshot_pool.h"

#include "runtime/support/error.h"

#include <algorithm>
#include <bit>

namespace mekong {
namespace {

/// How much of the pool may lie idle.
constexpr Offset idle_share = 4;

/// At least eight size classes for each power of two, so that blocks fit again and waste little.
Offset block_size(const Allocation& allocation) {
  const Offset bytes = allocation.bounds.padded.size();
  return round_up(bytes,
                  std::clamp<Offset>(std::bit_floor<std::uint64_t>(bytes) / 8, 512, 1 << 20));
}

} // namespace

SnapshotPool::~SnapshotPool() { shrink_to(0); }

bool SnapshotPool::attach(Allocation& allocation) {
  if (allocation.host) return true;
  const Offset size = block_size(allocation);
  if (auto block = idle_.extract(size)) {
    allocation.host = std::move(block.mapped());
    idle_bytes_ -= size;
    return true;
  }
  if (total_bytes_ - idle_bytes_ + size > limit_ || !shrink_to(limit_ - size)) return false;
  try {
    allocate(allocation);
  } catch (const Error&) {
    return false;
  }
  return true;
}

void SnapshotPool::insist(Allocation& allocation) {
  if (attach(allocation)) return;
  shrink_to(0);
  allocate(allocation);
}

void SnapshotPool::allocate(Allocation& allocation) {
  const Offset size = block_size(allocation);
  allocation.host = Replica{reinterpret_cast<Address>(provider_.allocate_host(size))};
  total_bytes_ += size;
  peak_bytes_ = std::max(peak_bytes_, total_bytes_);
}

void SnapshotPool::detach(Allocation& allocation) {
  if (!allocation.host) return;
  idle_bytes_ += idle_.emplace(block_size(allocation), std::move(*allocation.host))->first;
  allocation.host.reset();
  shrink_to(total_bytes_ - idle_bytes_ + limit_ / idle_share);
}

bool SnapshotPool::shrink_to(Offset bytes) {
  for (auto block = idle_.begin(); block != idle_.end() && total_bytes_ > bytes;) {
    if (!block->second.users().reached()) {
      ++block;
      continue;
    }
    provider_.free_host(reinterpret_cast<void*>(block->second.base));
    total_bytes_ -= block->first;
    idle_bytes_ -= block->first;
    block = idle_.erase(block);
  }
  return total_bytes_ <= bytes;
}

} // namespace mekong
