// Keeps loads whose values simplification may find unused. The code that really runs is optimised
// in other ways, and a load that it still makes needs memory behind it.
#pragma once

#include <llvm/IR/Function.h>

namespace mekc::analysis {

/// Gives each load that may reach global memory one user, in place of all earlier pins.
void pin_loads(llvm::Function& function);
void unpin_loads(llvm::Function& function);

} // namespace mekc::analysis
