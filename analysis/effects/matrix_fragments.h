// Turns the loads and stores of tensor cores into ones that the analysis can read.
#pragma once

#include <llvm/IR/Function.h>

namespace mekc::analysis {

/// Each `load_matrix_sync` or `store_matrix_sync` gets a loop over the rows or columns of its
/// matrix, in which every thread touches what its whole warp does. The call itself loses its
/// pointer.
void lower_matrix_fragments(llvm::Function& kernel);

} // namespace mekc::analysis
