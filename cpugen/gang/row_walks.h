// Loops in which each lane walks along a row of its own.
#pragma once

#include "cpugen/gang/analysis.h"

namespace mekc::cpugen::gang {

SmallVector<LoadInst*> find_row_walks(const Divergence& kernel);

/// Makes each address the start of the lane's row plus an offset that all lanes share, and unrolls
/// the loops, so that the loads form groups. Returns what divides each `LinearAddress::index_bytes`
/// that this relies on. All analyses are out of date afterwards.
std::int64_t unroll_row_walks(ArrayRef<LoadInst*> loads, const LoopInfo& loops,
                              const Target& target);

} // namespace mekc::cpugen::gang
