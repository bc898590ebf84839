// Finds the gangs that a round has no work for, as in `if (threadIdx.x < half)` between barriers.
#pragma once

#include "cpugen/gang/block_values.h"
#include "cpugen/gang/rounds.h"

namespace mekc::cpugen::gang {

/// In a block of one row, the threads from `first` on go through a round without any effect.
/// Their gangs need not run if the others have left exactly `awaited`: then those wait at the same
/// barrier and have left the common values, or all have finished.
struct IdleThreads {
  Value* first;
  Value* awaited;
};

/// Writes the code that finds them, for the round behind the barrier that ends `stop`. `values`
/// must know the common values.
std::optional<IdleThreads> find_idle_threads(Builder& b, const Rounds& rounds, BasicBlock& stop,
                                             const BlockValues& values);

} // namespace mekc::cpugen::gang
