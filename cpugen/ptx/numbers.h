// Conversions and approximate functions, built only from exactly specified operations so that
// scalar and vector code agree bit for bit.
#pragma once

#include "cpugen/ptx/operation.h"

namespace mekc::cpugen::ptx {

/// Element `index` of a value in `type`'s storage, exactly, as a `float` or `double`.
Value* unpack_float(Builder& b, Value* stored, NumberType type, unsigned index);
/// Rounds a floating-point value of any width to the storage of one element of `type`.
Value* round_to(Builder& b, Value* value, NumberType type, format::Rounding rounding);
/// `x * y + z` in single precision, without changing the processor's rounding mode.
Value* directed_fma(Builder& b, Value* x, Value* y, Value* z, format::Rounding rounding);
/// Turns a denormal `float` into a zero of its sign.
Value* flush_to_zero(Builder& b, Value* x);
/// Joins elements, the first in the lowest bits.
Value* pack(Builder& b, ArrayRef<Value*> elements);

/// Compares by the relation that `op` names, such as `.lt`.
Value* compare_integers(Operation& op, Value* x, Value* y, bool is_signed);

/// Truncates and saturates, with a GPU's answer for NaN.
Value* float_to_integer(Builder& b, Value* value, Type* type, bool is_signed);
/// A shift that gives 0, or the sign, for an amount beyond the width.
Value* clamped_shift(Builder& b, Instruction::BinaryOps opcode, Value* value, Value* amount);
/// A division or remainder that never traps. Dividing by zero gives all ones.
Value* total_division(Builder& b, Instruction::BinaryOps opcode, Value* dividend, Value* divisor);

// Single precision, within about 1 ulp, and exact at powers of two.
Value* exp2(Builder& b, Value* x);
Value* exp(Builder& b, Value* x);
Value* log2(Builder& b, Value* x);
/// With a small absolute error for moderate arguments, like the hardware's.
Value* fast_sine(Builder& b, Value* x, bool cosine);

} // namespace mekc::cpugen::ptx
