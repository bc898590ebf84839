// Runs several gangs through a round side by side, instruction by instruction.
//
// A gang that sums up many terms waits for each addition. Side by side, the gangs' sums overlap,
// and neighbouring rows of a filter share their loads.
#pragma once

#include "cpugen/gang/control.h"

namespace mekc::cpugen::gang {

struct Lockstep {
  unsigned gangs;
  BasicBlock* stop;                ///< What the round follows. Null for the first round.
  SmallVector<BasicBlock*> blocks; ///< All that it can reach, starting with its first.
};

/// Nothing unless the round can run in lockstep, and would gain by it.
std::optional<Lockstep> plan_lockstep(const Analysis& kernel, unsigned round, bool has_avx512);

/// Takes full gangs through the round, and on to `done`. Where they disagree about a branch,
/// control goes to `refused` instead, and they have had no effect yet.
void emit_lockstep(const Lockstep& plan, ArrayRef<Lanes*> gangs, const Round& round,
                   BasicBlock* done, BasicBlock* refused);

/// Drops each load from shared memory that repeats an earlier one under another expression.
void merge_shared_loads(Function& gang_function);

} // namespace mekc::cpugen::gang
