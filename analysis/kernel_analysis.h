// The stages of the analysis for one kernel. Each has a folder, and they run in this order:
//
//   prepare/  inlines helpers and simplifies the IR;
//   effects/  finds the operations on global memory, and what keeps blocks together;
//   indices/  bounds the addresses of each operation;
//   work/     counts the operations that a partition executes;
//   remarks/  explains the result in the user's names.
//
// The result is plain data, which model/ defines and stores.
#pragma once

#include "analysis/effects/pointers.h"
#include "analysis/prepare/prepare.h"
#include "analysis/remarks/explanation.h"

namespace mekc::analysis {

/// Completes a `kernel` that has its names, position and parameters. This uses up `function`.
/// `explanation` may be null.
void analyse_kernel(llvm::Function& function, const Pointers::MemberPath& member_path,
                    Preparer& preparer, Kernel& kernel, Explanation* explanation);

} // namespace mekc::analysis
