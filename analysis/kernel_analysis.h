// The stages of the analysis for one kernel, in their order.
#pragma once

#include "analysis/explanation.h"
#include "analysis/pointers.h"
#include "analysis/prepare.h"

namespace mekc::analysis {

/// Completes a `kernel` that has its names, position and parameters. This uses up `function`.
/// `explanation` may be null.
void analyse_kernel(llvm::Function& function, const Pointers::MemberPath& member_path,
                    Preparer& preparer, Kernel& kernel, Explanation* explanation);

} // namespace mekc::analysis
