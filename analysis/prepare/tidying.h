// Removes what hides where a pointer comes from, for the analysis and for twins alike.
#pragma once

#include <llvm/IR/Function.h>

namespace mekc::analysis {

/// Small structs are returned in registers, and LLVM's cheaper passes see through only one level.
void dissolve_aggregates(llvm::Function& function);

/// A prefetch changes nothing and never faults.
void erase_prefetches(llvm::Function& function);

} // namespace mekc::analysis
