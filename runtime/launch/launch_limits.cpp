#include "runtime/launch/launch_limits.h"

#include "runtime/lower/launch_planner.h"

#include <algorithm>

namespace mekong {
namespace {

AccessLimits::Extent whole_extent(const Allocation& allocation, Address base) {
  const ByteRange padded = allocation.bounds.padded, payload = allocation.bounds.payload;
  return {text("the allocation at {:#x}", allocation.pointer()),
          base,
          padded,
          payload,
          payload,
          payload};
}

} // namespace

AccessLimits limits_of(const Footprints& footprints, const Division& division,
                       const SubLaunch& launch, bool by_footprints) {
  AccessLimits limits;
  const std::span<const SharedAllocation> allocations = footprints.allocations();
  for (std::size_t i = 0; i < allocations.size(); ++i) {
    const Address base =
        allocations[i]
            ->replica(division.shared.empty() ? launch.device : place_of_copy(launch, i))
            .base;
    AccessLimits::Extent& extent = limits.extents.emplace_back(whole_extent(*allocations[i], base));
    if (!by_footprints) continue;
    const Use& use = division.parts[division.keeper(i, launch.part)].uses[i];
    // The model omits loads that a store of the same thread feeds.
    extent.readable = use.needs | use.writes;
    extent.writable = use.writes;
  }
  const std::span<const Binding> bindings = footprints.bound().bindings;
  for (std::size_t buffer = bindings.size(); buffer-- > 0;)
    if (const auto allocation = bindings[buffer].allocation)
      limits.extents[*allocation].name =
          text("'{}'", footprints.bound().model->buffers[buffer].name);

  for (const SharedAllocation& allocation : footprints.host_allocations())
    limits.extents.push_back(whole_extent(*allocation, allocation->base));
  std::ranges::sort(limits.extents, {}, &AccessLimits::Extent::base);
  return limits;
}

} // namespace mekong
