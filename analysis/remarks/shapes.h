// Sums up what a thread touches, as subscripts and ranges: `in[y-1..y+1][x-1..x+1]`.
#pragma once

#include "analysis/effects/effects.h"
#include "analysis/remarks/explanation.h"

namespace mekc::analysis {

/// Fills in everything but the losses. The names come from the function's debug records.
Explanation describe_shapes(llvm::Function& function, const Pointers& pointers,
                            const std::vector<MemoryOperation>& operations);

} // namespace mekc::analysis
