// The control flow of a gang.
//
// Each basic block is written twice. The *converged* copy runs while all lanes are active, follows
// the original branches and needs no masks. Where lanes disagree, control moves to the *masked*
// copy, which follows the schedule, and it moves back when all lanes have met again.
#pragma once

#include "cpugen/gang/lanes.h"

namespace mekc::cpugen::gang {

/// How a gang's code is entered and left.
struct Round {
  Value* last_progress; ///< The `format::Progress` of the round before.
  Value* progress;      ///< Points to this round's.
  BasicBlock* next_gang;
  std::uint32_t possible_progress; ///< The kinds of stop that the kernel has.
};

/// The values that some lane may need after a barrier.
DenseSet<const Value*> values_kept_across_barriers(const Schedule& schedule);

/// Writes the gang's code from the builder's position. `resuming` is false in a block's first
/// round.
void emit_control_flow(Lanes& lanes, const Schedule& schedule, const LoopInfo& loops,
                       const Round& round);

} // namespace mekc::cpugen::gang
