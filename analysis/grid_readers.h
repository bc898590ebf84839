// Which functions read `blockIdx` or `gridDim` on a kernel's behalf.
#pragma once

#include "analysis/model/model.h"

#include <llvm/IR/Function.h>

namespace mekc::analysis {

/// Sets the kernel's `grid_helpers` and `reads_grid_registers`. Call it before any inlining.
void find_grid_readers(const llvm::Function& function, Kernel& kernel);

/// For a kernel into which all calls have been inlined.
bool reads_grid_in_ptx(const llvm::Function& function);

} // namespace mekc::analysis
