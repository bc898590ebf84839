// Loops whose counter jumps to its bound where a step might overflow, as Kokkos writes them:
// `for (i = first; i < end; i = i < end - step ? i + step : end)`.
#pragma once

#include <llvm/IR/Function.h>

namespace mekc::analysis {

/// Turns that jump into a `break`, which leaves the counter a fixed step. The function must have
/// simplified loops in closed SSA form.
void break_saturating_loops(llvm::Function& function);

} // namespace mekc::analysis
