// In a last-block reduction, each block leaves its result behind a fence and draws a ticket. Only
// the block with the last one goes on. That changes no footprint, but it does the count of work.
#pragma once

#include "analysis/indices/evaluator.h"

namespace mekc::analysis {

/// The code that probably only one block of the grid reaches, as the basic blocks that dominate it.
std::vector<const llvm::BasicBlock*> find_last_block_code(const KernelContext& kernel);

} // namespace mekc::analysis
