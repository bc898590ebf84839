// Every allocation that the program has, found by the addresses that it sees.
#pragma once

#include "runtime/memory/arena.h"
#include "runtime/memory/host_views.h"
#include "runtime/memory/managed_pages.h"
#include "runtime/memory/snapshot_pool.h"

#include <set>

namespace mekong {

class AddressSpace {
public:
  AddressSpace(const Devices& devices, std::optional<Offset> cap, Offset host_bytes);

  /// Device, pinned or managed memory. Throws cudaErrorMemoryAllocation.
  SharedAllocation allocate(MemoryKind kind, std::size_t bytes);
  /// A variable that lies at these addresses, one for each device, or 0 where it is not.
  SharedAllocation add_symbol(std::span<const Address> addresses, Offset bytes);
  /// Pinned or managed memory that belongs to someone else, and that `free` leaves in place.
  SharedAllocation borrow(MemoryKind kind, Address base, Offset bytes);
  bool is_borrowed(const Allocation& allocation) const {
    return borrowed_.contains(allocation.base);
  }
  /// Borrows the program's own memory as pinned memory.
  void register_host(Address base, std::size_t bytes);
  /// Waits for queued work on its replicas. Work on host memory must have finished already.
  void free(Allocation& allocation);

  /// The allocation that `address` belongs to, padding and the end included, or null.
  SharedAllocation find(Address address) const;
  /// For `Binding::leeway` of a pointer that `find` has placed in `allocation`.
  std::optional<ByteRange> leeway(Address pointer, const Allocation& allocation) const;
  const std::map<Address, SharedAllocation>& all() const { return allocations_; }
  bool has_host_memory() const { return host_allocations_ > 0; }
  /// Changes whenever `all` does.
  std::uint64_t generation() const { return generation_; }
  std::uint64_t variables_added() const { return variables_added_; }
  Offset device_bytes_in_use() const { return device_bytes_; }
  Offset largest_allocation() const { return largest_; }

  // Work that may reach any memory must not cost a step for each allocation. So a tracked one is
  // either *gathered*: current on the home device and only there, with `gathered_work` standing for
  // the fences of its replica. Or it is *scattered*, and its own tracker and fences tell all.

  const std::map<Address, SharedAllocation>& scattered() const { return scattered_; }
  /// Must come before a plan, or anything else, looks at its state.
  void scatter(const SharedAllocation& allocation) {
    if (allocation->is_gathered) list_as_scattered(allocation);
  }
  void scatter_all();
  /// Its tracker says that the home device alone holds all of it.
  void note_gathered(Allocation& allocation);
  /// Covers all work on gathered allocations, apart from what the direct path has in its queues.
  Frontier gathered_work;

  /// It then reads as zeros.
  void erase_contents(const SharedAllocation& allocation);
  /// Likewise, and lists it as neither of the two.
  void retire(const SharedAllocation& allocation);
  void revive(const SharedAllocation& allocation);

  Arena& arena() { return arena_; }
  const Arena& arena() const { return arena_; }
  SnapshotPool& snapshots() { return snapshots_; }
  /// Views are made when a launch first needs them, which changes no allocation's meaning.
  HostViews& host_views() const { return host_views_; }
  ManagedTotals& managed_totals() { return managed_totals_; }

private:
  SharedAllocation add(Allocation allocation);
  SharedAllocation allocate_migrating(Offset bytes);
  void list_as_scattered(const SharedAllocation& allocation);

  const Devices& devices_;
  Arena arena_;
  SnapshotPool snapshots_;
  mutable HostViews host_views_{devices_, arena_};
  ManagedTotals managed_totals_{devices_.size()};
  std::map<Address, SharedAllocation> allocations_, scattered_; ///< By `base`.
  std::size_t host_allocations_ = 0, device_allocations_ = 0;
  std::set<Address> borrowed_;
  std::uint64_t generation_ = 0, variables_added_ = 0;
  Offset device_bytes_ = 0, largest_ = 0;
};

} // namespace mekong
