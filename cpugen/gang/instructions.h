// Translates single instructions for a whole gang.
#pragma once

#include "cpugen/gang/lanes.h"

namespace mekc::cpugen::gang {

/// Any instruction other than a phi, a barrier or a terminator.
void emit_instruction(Lanes& lanes, Instruction& original);

/// Inserts a copy of `original` with other operands, and of the given type if that is not null.
/// The copy promises nothing about its result, since idle lanes compute it too.
Value* copy_with(Builder& b, const Instruction& original, ArrayRef<Value*> operands,
                 Type* type = nullptr);
/// Runs a copy of `original` for each active lane.
Value* emit_per_lane(Lanes& lanes, Instruction& original);

// These take instructions that differ between lanes, and return the vector of results.
Value* emit_load(Lanes& lanes, LoadInst& load);
void emit_store(Lanes& lanes, StoreInst& store);
Value* emit_atomic(Lanes& lanes, AtomicRMWInst& atomic);
void emit_copy(Lanes& lanes, MemCpyInst& copy);
/// Makes all the accesses, and defines the loaded values.
void emit_group(Lanes& lanes, const AccessGroup& group);
/// Does the work of `atomic` once, on scalars. Returns the old value, if that is used.
Value* emit_scalar_atomic(Lanes& lanes, AtomicRMWInst& atomic, Value* address, Value* operand);

/// Returns a scalar if the result is uniform.
Value* emit_warp_operation(Lanes& lanes, CallInst& call);

} // namespace mekc::cpugen::gang
