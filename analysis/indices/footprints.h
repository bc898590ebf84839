// Bounds each of a kernel's accesses, and collects what those bounds assume.
#pragma once

#include "analysis/effects/effects.h"
#include "analysis/model/model.h"

namespace mekc::analysis {

/// Fills in the operations' bounds, and the kernel's assumptions, launch values and work. An
/// operation that is left without a bound may touch its whole allocation.
void bound_accesses(llvm::Function& function, const Pointers& pointers,
                    std::vector<MemoryOperation>& operations, Kernel& kernel, bool finds_culprits);

} // namespace mekc::analysis
