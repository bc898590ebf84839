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
  Value* number;
  Value* awaited;  ///< Points to a word with a bit for each round that some gang waits for.
  Value* arriving; ///< A struct of the common values, as they were when the round began.
  Value* leaving;  ///< Points to such a struct for each place.
};

/// Leaves the common values for the round behind a stop, and asks for that round.
void announce_stop(Lanes& lanes, const Rounds::Stop& stop, const Round& round);

/// Writes a function's body from the builder's position. It returns at the gang's next stop.
void emit_control_flow(Lanes& lanes, const Round& round);

} // namespace mekc::cpugen::gang
