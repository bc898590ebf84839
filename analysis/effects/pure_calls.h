// Recursion cannot be inlined away, but one that only computes a number has no effects to find.
#pragma once

#include <llvm/IR/InstrTypes.h>

namespace mekc::analysis {

/// Whether the callee, and all that it calls, makes numbers from numbers without any memory. They
/// must have been simplified, so that their local variables are registers.
bool only_computes(const llvm::CallBase& call);

} // namespace mekc::analysis
