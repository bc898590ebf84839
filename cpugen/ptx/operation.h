// The meaning of one PTX instruction, as portable IR. NVVM's intrinsics are spelt as these too.
#pragma once

#include "cpugen/device_ops.h"

namespace mekc::cpugen::ptx {

struct NumberType {
  enum class Kind { bits, unsigned_integer, signed_integer, ieee, bfloat, predicate };
  Kind kind;
  unsigned bits;
  unsigned count = 1; ///< Two for packed halves.

  static std::optional<NumberType> parse(StringRef name);
  bool is_float() const { return kind == Kind::ieee || kind == Kind::bfloat; }
  bool is_signed() const { return kind == Kind::signed_integer; }
  /// `float`, `double`, or an integer: 16-bit floats travel as their bits.
  Type* storage(Builder& b) const;
};

/// Reinterprets, truncates or extends the bits of `value`. Float literals are converted by value.
Value* coerce(Builder& b, Value* value, Type* type, bool sign_extend = false);

using Results = SmallVector<Value*, 2>;

class Operation {
public:
  /// `name` is dotted, such as "add.rn.f32". A vector operand gives one input for each element.
  Operation(Builder& builder, std::string name, ArrayRef<Value*> inputs);
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;

  /// Throws `Unsupported`, also for a modifier that the translation did not take into account.
  Results emit();

  StringRef opcode() const { return opcode_; }
  /// These two mark the modifier as understood.
  bool has(StringRef modifier);
  StringRef one_of(ArrayRef<StringRef> modifiers);
  void ignore_modifiers_starting_with(ArrayRef<StringRef> prefixes);
  format::Rounding rounding();

  NumberType type(unsigned index = 0) const;
  bool has_type() const { return !types_.empty(); }
  NumberType last_type() const { return type(types_.size() - 1); }

  unsigned input_count() const { return inputs_.size(); }
  Value* raw_input(unsigned index) const;
  Value* input(unsigned index, Type* wanted) const { return coerce(b, raw_input(index), wanted); }
  Value* input(unsigned index) const { return input(index, last_type().storage(b)); }
  Value* word(unsigned index) const { return input(index, b.getInt32Ty()); }
  Value* flag(unsigned index) const { return input(index, b.getInt1Ty()); }

  [[noreturn]] void refuse() const;

  Builder& b;
  unsigned result_count = 1; ///< How many registers the destination names.
  Value* carry = nullptr;    ///< Where the thread keeps its carry flag.

private:
  std::string name_;
  StringRef opcode_;
  SmallVector<StringRef> modifiers_;
  SmallVector<bool> understood_;
  SmallVector<NumberType, 3> types_;
  SmallVector<Value*> inputs_;
};

/// Each family returns nothing for an opcode that is not its own.
std::optional<Results> emit_data_movement(Operation& op);
std::optional<Results> emit_synchronisation(Operation& op);
std::optional<Results> emit_comparison(Operation& op);
std::optional<Results> emit_float(Operation& op);
std::optional<Results> emit_integer(Operation& op);

/// `name` has no percent sign. Throws `Unsupported`.
Value* special_register(Builder& b, StringRef name);

} // namespace mekc::cpugen::ptx
