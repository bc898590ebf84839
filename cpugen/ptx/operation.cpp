#include "cpugen/ptx/operation.h"

namespace mekc::cpugen::ptx {

std::optional<NumberType> NumberType::parse(StringRef name) {
  if (name == "pred") return NumberType{Kind::predicate, 1};
  const unsigned count = name.consume_back("x2") ? 2 : 1;
  if (name == "bf16") return NumberType{Kind::bfloat, 16, count};
  if (name == "f16") return NumberType{Kind::ieee, 16, count};
  if (name == "s16") return NumberType{Kind::signed_integer, 16, count};
  if (name == "u16") return NumberType{Kind::unsigned_integer, 16, count};
  unsigned bits = 0;
  if (count != 1 || name.drop_front().getAsInteger(10, bits) ||
      !is_contained({8U, 16U, 32U, 64U, 128U}, bits))
    return std::nullopt;
  if (name[0] == 'b') return NumberType{Kind::bits, bits};
  if (name[0] == 'u') return NumberType{Kind::unsigned_integer, bits};
  if (name[0] == 's') return NumberType{Kind::signed_integer, bits};
  if (name == "f32" || name == "f64") return NumberType{Kind::ieee, bits};
  return std::nullopt;
}

Type* NumberType::storage(Builder& b) const {
  if (kind == Kind::ieee && bits > 16) return bits == 32 ? b.getFloatTy() : b.getDoubleTy();
  return b.getIntNTy(bits * count);
}

Value* coerce(Builder& b, Value* value, Type* type, bool sign_extend) {
  Type* from = value->getType();
  if (from == type) return value;
  if (from->isPointerTy() && type->isPointerTy()) return b.CreateAddrSpaceCast(value, type);
  if (isa<ConstantFP>(value) && type->isFloatingPointTy()) return b.CreateFPCast(value, type);
  const DataLayout& layout = b.GetInsertBlock()->getDataLayout();
  value = b.CreateBitOrPointerCast(value, b.getIntNTy(layout.getTypeSizeInBits(from)));
  if (type->isIntegerTy(1)) return b.CreateIsNotNull(value);
  value = b.CreateIntCast(value, b.getIntNTy(layout.getTypeSizeInBits(type)), sign_extend);
  return b.CreateBitOrPointerCast(value, type);
}

Operation::Operation(Builder& builder, std::string name, ArrayRef<Value*> inputs)
    : b(builder), name_(std::move(name)), inputs_(inputs) {
  const auto [opcode, suffixes] = StringRef(name_).split('.');
  opcode_ = opcode;
  for (const StringRef suffix : split(suffixes, '.')) {
    if (suffix.empty()) continue;
    if (const std::optional<NumberType> type = NumberType::parse(suffix)) {
      types_.push_back(*type);
    } else {
      modifiers_.push_back(suffix);
    }
  }
  understood_.resize(modifiers_.size());
}

Results Operation::emit() {
  for (const auto family :
       {emit_data_movement, emit_synchronisation, emit_comparison, emit_float, emit_integer}) {
    const std::optional<Results> results = family(*this);
    if (!results) continue;
    if (is_contained(understood_, false)) refuse();
    return *results;
  }
  refuse();
}

bool Operation::has(StringRef modifier) {
  const auto* found = find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  understood_[found - modifiers_.begin()] = true;
  return true;
}

StringRef Operation::one_of(ArrayRef<StringRef> modifiers) {
  for (const StringRef modifier : modifiers)
    if (has(modifier)) return modifier;
  return "";
}

void Operation::ignore_modifiers_starting_with(ArrayRef<StringRef> prefixes) {
  for (const StringRef modifier : modifiers_)
    if (any_of(prefixes, [&](StringRef prefix) { return modifier.starts_with(prefix); }))
      has(modifier);
}

format::Rounding Operation::rounding() {
  return StringSwitch<format::Rounding>(one_of({"rn", "rz", "rm", "rp"}))
      .Case("rz", format::Rounding::zero)
      .Case("rm", format::Rounding::down)
      .Case("rp", format::Rounding::up)
      .Default(format::Rounding::nearest);
}

NumberType Operation::type(unsigned index) const {
  if (index >= types_.size()) refuse();
  return types_[index];
}

Value* Operation::raw_input(unsigned index) const {
  if (index >= inputs_.size()) refuse();
  return inputs_[index];
}

void Operation::refuse() const { throw Unsupported{"the PTX instruction " + name_}; }

} // namespace mekc::cpugen::ptx
