// Calls through a pointer that can only be one of a few known functions.
#pragma once

#include <llvm/IR/Function.h>

namespace mekc::analysis {

/// Turns each into a choice among direct calls, if its pointer is chosen from functions and
/// constant tables. Returns whether there was any.
bool call_known_callees(llvm::Function& kernel);

} // namespace mekc::analysis
