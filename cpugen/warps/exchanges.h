// Finds where the threads of a warp may pass values through memory without synchronising.
//
// That is formally a race, but a GPU runs a warp in lockstep, and published codes count on it. Here
// the optimiser must leave such accesses alone, gangs must hold whole warps, and fibers must meet.
#pragma once

#include "cpugen/llvm.h"

namespace mekc::cpugen::warps {

class Exchanges {
public:
  /// Marks the accesses that may take part in an exchange.
  Exchanges(Module& module, ArrayRef<Function*> kernels);

  /// Calls `optimise`, which cannot touch the marked accesses, and then clears the marks that the
  /// simpler code shows to be needless.
  void protect_during(function_ref<void()> optimise);

  /// Call once, when the accesses have their final order. See `follows_meeting`.
  /// Returns the kernels' `format::ExchangeTest`s, for the exchanges of only some launches.
  DenseMap<const Function*, Constant*> place_meetings();

private:
  void mark(bool with_meetings);

  Module& module_;
  DenseSet<const Function*> kernels_;
  DenseSet<const Function*> innocent_; ///< Kernels that are expected to have no exchange.
  DenseMap<const Function*, Constant*> launch_tests_;
};

/// Calls `optimise`, which cannot touch the marked accesses of `function`.
void protect_exchanges(Function& function, function_ref<void()> optimise);

/// Makes a copy of a constant size read all before it writes, and returns the part that reads.
CallInst* copy_through_local_variable(MemTransferInst& copy);

/// Whether a thread must wait before this instruction for those of its warp that are behind.
bool follows_meeting(const Instruction& instruction);

} // namespace mekc::cpugen::warps
