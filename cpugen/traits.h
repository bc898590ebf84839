// What a kernel does, in itself and in all that it may call.
#pragma once

#include "cpugen/device_ops.h"

namespace mekc::cpugen {

struct Traits {
  std::string unsupported_feature;
  SetVector<GlobalVariable*> shared_variables;
  SmallVector<std::uint64_t> shared_array_lengths; ///< In elements.
  std::uint64_t stack_bytes = 0;
  std::array<bool, 3> reads_thread_index{};
  bool has_barriers = false;
  bool uses_warps = false; ///< Warp operations, or volatile accesses that may rely on lockstep.
  bool waits = false;      ///< Spins on memory, or needs a fiber's scheduler for another reason.
  bool exchanges = false;  ///< Threads of a warp may pass values through plain memory.
  bool has_loops = false;
  bool counts_threads = false;  ///< Two identical threads do more than one, as with atomics.
  bool calls_functions = false; ///< Other than maths routines.
  bool sees_addresses = false;  ///< It may use the address of a variable as a number.
};

Traits traits_of(Function& thread);

/// Whether only another thread's write may end the loop.
bool may_spin(const Loop& loop, const DominatorTree& dominators);

/// Whether this calls a function that was not inlined, other than a maths routine.
bool calls_function(const Instruction& instruction);

/// The functions that it may lead to.
SmallVector<Function*> targets_of(const CallInst& call);

/// Whether `function` is one of libdevice's, which depend on nothing but their arguments.
bool is_maths_routine(const Function& function);

} // namespace mekc::cpugen
