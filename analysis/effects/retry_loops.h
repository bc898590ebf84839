// The loop that builds an atomic operation from compare-and-swap:
//
//   do { assumed = old; old = atomicCAS(address, assumed, f(assumed)); } while (assumed != old);
#pragma once

#include <mekong/kernel_model.h>

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>

namespace mekc::analysis {

/// Whether `loop` offers the value that it last saw at one address, and ends once the swap
/// succeeds. It then repeats only if another thread has made progress, and so waits for none.
bool is_retry_loop(const llvm::Loop& loop, const llvm::AtomicCmpXchgInst& swap,
                   const llvm::DominatorTree& dominators);

/// A retry loop that does no more than an atomic add, minimum or the like whose result is unused.
struct RetriedReduction {
  const llvm::AtomicCmpXchgInst* swap = nullptr;
  mekong::AccessKind kind{};
  mekong::NumberKind number{};
  /// The load of the same address that only gives the loop its first value, if there is one.
  const llvm::LoadInst* first_guess = nullptr;
};

std::vector<RetriedReduction> find_retried_reductions(llvm::Function& kernel);

} // namespace mekc::analysis
