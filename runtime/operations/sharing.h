// Blocks that talk through memory, with atomics' results, flags and fences, need one copy of it.
#pragma once

#include "runtime/operations/merge_planner.h"

namespace mekong {

/// Whether the parts of a launch under `Placement::peers` may talk through an allocation. Atomics
/// that nobody looks at are no talk, and are merged as in any other launch.
bool parts_talk(const Division& division, const BoundLaunch& launch, unsigned allocation,
                const AccessRegions& touched);

/// Gives the allocation to the first part, or sets `division.obstacle`.
void plan_sharing(Division& division, const BoundLaunch& launch, unsigned allocation,
                  const AccessRegions& touched);

/// Which of `Addressing::variable_offsets` belongs to a buffer.
std::optional<unsigned> variable_slot(const KernelModel& model, unsigned buffer);

/// Has the parts run in their order. That is one of the orders that a GPU may choose for blocks,
/// and all are right for blocks that never wait.
void plan_turns(Division& division, const BoundLaunch& launch);

} // namespace mekong
