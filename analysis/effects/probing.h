// Loops that search a table for a free slot, and claim it with a compare-and-swap.
#pragma once

#include "analysis/effects/pointers.h"

#include <llvm/Analysis/LoopInfo.h>

namespace mekc::analysis {

/// Whether these `polls` of a loop move to another slot in each turn, in a table whose slots the
/// kernel only ever claims. Such a loop gains nothing from waiting for other blocks.
bool only_probes(const llvm::Loop& loop, llvm::ArrayRef<const llvm::Instruction*> polls,
                 const Pointers& pointers);

} // namespace mekc::analysis
