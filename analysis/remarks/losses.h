// Says which accesses will cost more traffic than they need to, and which line is to blame.
#pragma once

#include "analysis/effects/effects.h"
#include "analysis/remarks/explanation.h"

namespace mekc::analysis {

/// For operations that have their bounds.
std::vector<Loss> find_losses(const std::vector<MemoryOperation>& operations,
                              const Pointers& pointers, const Kernel& kernel);

} // namespace mekc::analysis
