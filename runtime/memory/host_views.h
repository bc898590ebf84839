// The planner knows only tracked allocations, so it sees pinned and managed memory through *views*:
// tracked allocations with the same offsets, which belong to no address space.
//  - Through an *in-place* view, every GPU uses the memory itself. Its tracker only guides the
//    choice of a cut, and its transfers and merges are never made.
//  - Through a *lent* view, only the home device does. The others work on copies, which they fetch
//    for each launch, and whose changes the home device merges into the memory. That serves
//    atomics, which are atomic only within one device, `__managed__` variables, which each device
//    has, and the devices of other ranks.
#pragma once

#include "runtime/memory/allocation.h"
#include "runtime/memory/arena.h"

namespace mekong {

class HostViews {
public:
  HostViews(const Devices& devices, Arena& arena) : devices_(devices), arena_(arena) {}

  /// The view for a launch, or null if the planner need not know of the memory.
  SharedAllocation view_of(Allocation& original, bool should_lend);
  /// Gives a `__managed__` variable a lent view of these instances, if the devices allow that.
  void add_instances(Allocation& variable, std::span<const Address> addresses);
  /// Whether that device can use host memory only through a lent view.
  bool is_remote(Place device) const { return devices_[device_index(device)]->traits().rank != 0; }
  /// For memory that is freed. No work uses it.
  void drop(Allocation& original);

private:
  bool can_lend() const;
  /// Tells the devices that kernels may use their copies.
  void announce(const Allocation& view);
  SharedAllocation lend_from_arena(Allocation& original);

  const Devices& devices_;
  Arena& arena_;
};

/// Whether it uses a lent view.
inline bool borrows(const BoundLaunch& launch) {
  return std::ranges::any_of(launch.allocations, &AllocationBounds::is_lent);
}

/// Takes from a launch's plan what would move the bytes of views.
void leave_in_place(Plan& plan, std::span<const SharedAllocation> allocations);

/// Sets its obstacle if its use of host memory costs more than estimates can tell.
void refuse_if_wasteful(Division& division, const BoundLaunch& launch,
                        std::span<const SharedAllocation> allocations);

} // namespace mekong
