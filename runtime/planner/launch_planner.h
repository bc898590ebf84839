// The mechanism of a launch: given who runs which blocks, what must move and what is then current.
#pragma once

#include "runtime/planner/footprint.h"
#include "runtime/planner/plan.h"

namespace mekong {

/// Part `i` of `division` runs on `devices[i]`. It must have no obstacle.
Plan plan_launch(const Division& division, std::span<const Place> devices, Trackers trackers);

/// The payload that `plan_launch` would transfer before the launch.
Offset bytes_to_fetch(const Division& division, std::span<const Place> devices, Trackers trackers);

} // namespace mekong
