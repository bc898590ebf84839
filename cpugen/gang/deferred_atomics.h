// Atomics whose results are unused are summed up in a table of the host thread, and
// reach memory later. That spares the locked instruction, and the fight over its cache line.
#pragma once

#include "cpugen/gang/shapes.h"

namespace mekc::cpugen::gang {

struct Deferral {
  /// Finds the atomics on global memory after which their block neither synchronises nor touches
  /// global memory in a way that has no cheap test.
  Deferral(const Schedule& schedule, const Shapes& shapes);

  DenseSet<const Instruction*> atomics;
  DenseSet<const Instruction*> observers; ///< The loads and stores that may follow one of them.
};

/// Writes code that empties the table if it may hold an address within `reach` of `address`.
void emit_observation(Builder& b, Value* context, Value* address, std::uint64_t reach);

/// Writes scalar code that does the work of `atomic`, on the given address and operand.
void emit_deferred_atomic(Builder& b, Value* context, const AtomicRMWInst& atomic, Value* address,
                          Value* operand);

} // namespace mekc::cpugen::gang
