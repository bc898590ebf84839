// Whether the blocks of a kernel may wait for one another, or for anything else outside them.
#pragma once

#include "analysis/effects/pointers.h"

namespace mekc::analysis {

/// An instruction through which they may: one that reads what another block can change and so may
/// end a loop, or a call of unknown code. A plain compare-and-swap retry loop does not count.
const llvm::Instruction* find_wait(llvm::Function& kernel, const Pointers& pointers);

/// Whether it orders memory between blocks.
bool is_fence(const llvm::Instruction& instruction);

} // namespace mekc::analysis
