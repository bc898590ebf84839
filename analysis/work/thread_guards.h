// Guards that pick some threads of every block, such as `tid < stride` or `lane == 0`. Unlike the
// test for an array's border, they leave out most threads however large the grid is.
#pragma once

#include <llvm/Analysis/LoopInfo.h>

namespace mekc::analysis {

/// Whether a value depends on a thread's place in its block, but not on the block or on memory.
bool follows_thread(const llvm::Value& value, const llvm::LoopInfo& loops);

/// Whether the branch that leads to a block tests such a value.
bool is_behind_thread_guard(const llvm::BasicBlock& block, const llvm::LoopInfo& loops);

} // namespace mekc::analysis
