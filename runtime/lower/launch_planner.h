// The mechanism of a launch: given who runs which blocks, what must move and what is then current.
#pragma once

#include "runtime/lower/plan.h"
#include "runtime/operations/footprint.h"

#include <limits>

namespace mekong {

/// Part `i` of `division` runs on `devices[i]`. It must have no obstacle.
Plan plan_launch(const Division& division, std::span<const Place> devices, Trackers trackers);

/// The payload that `plan_launch` would transfer before the launch. Counting may stop at `enough`.
Offset bytes_to_fetch(const Division& division, std::span<const Place> devices, Trackers trackers,
                      Offset enough = std::numeric_limits<Offset>::max());

/// The first of `devices` to which the least must move for `part`.
Place nearest_device(const Part& part, std::span<const Place> devices, Trackers trackers);

/// Where the copy of an allocation lies that a sub-launch works on.
Place place_of_copy(const SubLaunch& launch, unsigned allocation);

} // namespace mekong
