// The loop that builds an atomic operation from compare-and-swap:
//
//   do { assumed = old; old = atomicCAS(address, assumed, f(assumed)); } while (assumed != old);
#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>

namespace mekc::analysis {

/// `value` without the conversions that keep its bits, such as `__float_as_int`.
const llvm::Value& without_bit_casts(const llvm::Value& value);

/// Whether `loop` offers the value that it last saw at one address, and ends once the swap
/// succeeds. It then repeats only if another thread has made progress, and so waits for none.
bool is_retry_loop(const llvm::Loop& loop, const llvm::AtomicCmpXchgInst& swap,
                   const llvm::DominatorTree& dominators);

} // namespace mekc::analysis
