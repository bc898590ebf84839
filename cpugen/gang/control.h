// The control flow of a gang.
//
// Each basic block is written twice. The *converged* copy runs while all lanes are active, follows
// the original branches and needs no masks. Where lanes disagree, control moves to the *masked*
// copy, which follows the schedule, and it moves back when all lanes have met again.
#pragma once

#include "cpugen/gang/lanes.h"

namespace mekc::cpugen::gang {

/// Where a gang goes when it can run no further.
struct Exits {
  BasicBlock* finished;
  BasicBlock* waiting; ///< At a barrier. Null if there are none.
};

/// The values that some lane may need after a barrier.
DenseSet<const Value*> values_kept_across_barriers(const Schedule& schedule);

/// Writes the gang's code from the builder's position. `resuming` is false in a block's first
/// round.
void emit_control_flow(Lanes& lanes, const Schedule& schedule, const LoopInfo& loops,
                       Value* resuming, Exits exits);

} // namespace mekc::cpugen::gang
