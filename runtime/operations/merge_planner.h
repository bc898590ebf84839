// Settles the bytes that several parts of a launch may write: who owns them, and what the others
// must send to that owner.
#pragma once

#include "runtime/operations/footprint.h"

namespace mekong {

/// For each part, the bytes of one allocation that each of the model's accesses may touch.
using AccessRegions = std::vector<std::vector<Region>>;

/// The bytes that lie in at least two of `regions`.
Region overlap_of(std::span<const Region> regions);

/// Adds the merges of one contested allocation to `division`, and adjusts the parts' uses to them.
/// Where no merge would be right, it sets `division.obstacle` instead.
void plan_merges(Division& division, const BoundLaunch& launch, unsigned allocation,
                 const AccessRegions& touched);

/// Boxes of whole elements that cover `region`, which consists of whole elements.
std::vector<Box> element_boxes(const Region& region, Offset width);

} // namespace mekong
