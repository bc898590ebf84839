// Atomics that nothing in their block can observe are summed up in a table of the host thread, and
// reach memory later. That spares the locked instruction, and the fight over its cache line.
#pragma once

#include "cpugen/gang/schedule.h"

namespace mekc::cpugen::gang {

/// Those on global memory whose results are unused, and after which their block does nothing else
/// that could tell when they took effect.
DenseSet<const Instruction*> deferrable_atomics(const Schedule& schedule, const LoopInfo& loops);

/// Writes scalar code that does the work of `atomic`, on the given address and operand.
void emit_deferred_atomic(Builder& b, Value* context, const AtomicRMWInst& atomic, Value* address,
                          Value* operand);

} // namespace mekc::cpugen::gang
