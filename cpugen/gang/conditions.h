// Decides bounds checks for a whole gang with a few scalar instructions.
#pragma once

#include "cpugen/gang/lanes.h"

namespace mekc::cpugen::gang {

/// A scalar that is true only if `condition` equals `outcome` in every lane. All lanes must be
/// active. Null if the part of the condition that `block` computes gives no such test.
Value* holds_in_all_lanes(Lanes& lanes, Value* condition, bool outcome, const BasicBlock* block);

} // namespace mekc::cpugen::gang
