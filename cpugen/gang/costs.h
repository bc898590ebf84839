// Estimates of what vectors gain and what they cost to compile.
#pragma once

#include "cpugen/gang/analysis.h"

namespace mekc::cpugen::gang {

/// Whether the threads would clearly run faster one at a time, as where each follows a list.
bool is_faster_in_one_lane(const Divergence& kernel);

/// Accesses that a gang makes lane by lane are no faster than in thread code, and far longer.
/// Unrolled library kernels that are full of them would take many seconds to compile, for nothing.
/// With `exchanges`, the alternative is fibers that keep meeting, which justifies more.
bool is_worth_vectorising(const Divergence& kernel, bool exchanges);

} // namespace mekc::cpugen::gang
