// Picks the short loops that hide an index until they are unrolled.
#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>

namespace mekc::analysis {

/// Asks for the full unrolling of loops that index a local array of integers or pointers, or an
/// array in an argument, that advance an outer loop's variable, that only compute a constant, or
/// that count the stages of a butterfly. Withdraws all other requests, and returns whether it made
/// any.
bool request_unrolling(llvm::LoopInfo& loops, llvm::ScalarEvolution& evolution);

} // namespace mekc::analysis
