// Integer arithmetic, bit manipulation and the packed "video" instructions.
#include "cpugen/ptx/numbers.h"

namespace mekc::cpugen::ptx {
namespace {

Value* number(Value* like, std::int64_t value) {
  return ConstantInt::getSigned(like->getType(), value);
}

Value* doubled(Builder& b, Value* x, bool is_signed) {
  return b.CreateIntCast(x, x->getType()->getExtendedType(), is_signed);
}

Value* minimum(Builder& b, Value* x, unsigned limit) {
  return b.CreateBinaryIntrinsic(Intrinsic::umin, x, number(x, limit));
}

/// `count` ones, in the type of `like`.
Value* low_bits(Builder& b, Value* like, Value* count) {
  return b.CreateNot(clamped_shift(b, Instruction::Shl, number(like, -1), count));
}

/// Element `index` of a word that packs `bits`-bit integers.
Value* element(Builder& b, Value* word, unsigned index, unsigned bits, bool is_signed) {
  return b.CreateIntCast(b.CreateTrunc(b.CreateLShr(word, index * bits), b.getIntNTy(bits)),
                         b.getInt32Ty(), is_signed);
}

Value* add_with_carry(Operation& op, Value* x, Value* y, bool subtract) {
  Builder& b = op.b;
  const bool reads_carry = op.opcode().ends_with("c"), writes_carry = op.has("cc");
  const Instruction::BinaryOps opcode = subtract ? Instruction::Sub : Instruction::Add;
  if (op.has("sat"))
    return b.CreateBinaryIntrinsic(subtract ? Intrinsic::ssub_sat : Intrinsic::sadd_sat, x, y);
  if (!reads_carry && !writes_carry) return b.CreateBinOp(opcode, x, y);
  if (!op.carry) op.refuse();
  Value* sum = b.CreateBinOp(opcode, doubled(b, x, false), doubled(b, y, false));
  if (reads_carry)
    sum = b.CreateBinOp(opcode, sum,
                        b.CreateZExt(b.CreateLoad(b.getInt1Ty(), op.carry), sum->getType()));
  if (writes_carry) b.CreateStore(b.CreateIsNotNull(b.CreateLShr(sum, op.type().bits)), op.carry);
  return b.CreateTrunc(sum, x->getType());
}

Value* product(Operation& op) {
  Builder& b = op.b;
  const bool is_signed = op.type().is_signed(), is_24 = op.opcode().ends_with("24");
  Value *x = op.input(0), *y = op.input(1);
  if (is_24) x = element(b, x, 0, 24, is_signed), y = element(b, y, 0, 24, is_signed);
  if (op.has("lo")) return b.CreateMul(x, y);
  Value* wide = b.CreateMul(doubled(b, x, is_signed), doubled(b, y, is_signed));
  if (op.has("wide")) return wide;
  if (!op.has("hi")) op.refuse();
  return b.CreateTrunc(b.CreateLShr(wide, is_24 ? 16 : op.type().bits), x->getType());
}

Value* dot_product(Operation& op, unsigned count) {
  Builder& b = op.b;
  const unsigned first = op.one_of({"lo", "hi"}) == "hi" ? 2 : 0;
  Value* sum = op.word(2);
  for (unsigned index = 0; index < count; ++index)
    sum = b.CreateAdd(
        sum, b.CreateMul(element(b, op.word(0), index, 32 / count, op.type(0).is_signed()),
                         element(b, op.word(1), first + index, 8, op.type(1).is_signed())));
  return sum;
}

Value* arithmetic(Operation& op) {
  Builder& b = op.b;
  const StringRef opcode = op.opcode();
  const bool is_signed = op.type().is_signed();
  const auto pick = [&](Intrinsic::ID if_signed, Intrinsic::ID otherwise) {
    return b.CreateBinaryIntrinsic(is_signed ? if_signed : otherwise, op.input(0), op.input(1));
  };
  if (is_contained({"add", "addc", "sub", "subc"}, opcode))
    return add_with_carry(op, op.input(0), op.input(1), opcode.starts_with("sub"));
  if (opcode == "mul" || opcode == "mul24") return product(op);
  if (is_contained({"mad", "madc", "mad24"}, opcode)) {
    Value* term = product(op);
    return add_with_carry(op, term, op.input(2, term->getType()), false);
  }
  if (opcode == "div")
    return total_division(b, is_signed ? Instruction::SDiv : Instruction::UDiv, op.input(0),
                          op.input(1));
  if (opcode == "rem")
    return total_division(b, is_signed ? Instruction::SRem : Instruction::URem, op.input(0),
                          op.input(1));
  if (opcode == "neg") return b.CreateNeg(op.input(0));
  if (opcode == "abs") return b.CreateBinaryIntrinsic(Intrinsic::abs, op.input(0), b.getFalse());
  if (opcode == "min" || opcode == "max") {
    Value* extreme = opcode == "min" ? pick(Intrinsic::smin, Intrinsic::umin)
                                     : pick(Intrinsic::smax, Intrinsic::umax);
    if (!op.has("relu")) return extreme;
    return b.CreateBinaryIntrinsic(Intrinsic::smax, extreme,
                                   Constant::getNullValue(extreme->getType()));
  }
  if (opcode == "sad")
    return b.CreateAdd(op.input(2), b.CreateSub(pick(Intrinsic::smax, Intrinsic::umax),
                                                pick(Intrinsic::smin, Intrinsic::umin)));
  if (opcode == "dp4a" || opcode == "dp2a") return dot_product(op, opcode[2] - '0');
  return nullptr;
}

Value* truth_table(Operation& op) {
  Builder& b = op.b;
  Value* result = b.getInt32(0);
  for (unsigned row = 0; row < 8; ++row) {
    Value* term = b.CreateNeg(b.CreateAnd(b.CreateLShr(op.word(3), row), 1));
    for (unsigned index = 0; index < 3; ++index)
      term =
          b.CreateAnd(term, row >> (2 - index) & 1 ? op.word(index) : b.CreateNot(op.word(index)));
    result = b.CreateOr(result, term);
  }
  return result;
}

Value* permute_bytes(Operation& op) {
  Builder& b = op.b;
  Results bytes;
  for (unsigned index = 0; index < 4; ++index) {
    Value* selector = b.CreateLShr(op.word(2), 4 * index);
    Value* source =
        b.CreateSelect(b.CreateIsNull(b.CreateAnd(selector, 4)), op.word(0), op.word(1));
    Value* byte = b.CreateTrunc(b.CreateLShr(source, b.CreateShl(b.CreateAnd(selector, 3), 3)),
                                b.getInt8Ty());
    bytes.push_back(
        b.CreateSelect(b.CreateIsNull(b.CreateAnd(selector, 8)), byte, b.CreateAShr(byte, 7)));
  }
  return pack(b, bytes);
}

Value* extract_field(Operation& op) {
  Builder& b = op.b;
  Value *position = b.CreateAnd(op.word(1), 255), *length = b.CreateAnd(op.word(2), 255);
  Value* source = op.input(0);
  Value* mask = low_bits(b, source, length);
  if (!op.type().is_signed())
    return b.CreateAnd(clamped_shift(b, Instruction::LShr, source, position), mask);
  Value* field = b.CreateAnd(clamped_shift(b, Instruction::AShr, source, position), mask);
  Value* sign = b.CreateXor(mask, b.CreateLShr(mask, 1));
  return b.CreateSub(b.CreateXor(field, sign), sign);
}

Value* insert_field(Operation& op) {
  Builder& b = op.b;
  Value* position = b.CreateAnd(op.word(2), 255);
  Value* mask = clamped_shift(b, Instruction::Shl,
                              low_bits(b, op.input(0), b.CreateAnd(op.word(3), 255)), position);
  Value* field = clamped_shift(b, Instruction::Shl, op.input(0), position);
  return b.CreateOr(b.CreateAnd(field, mask), b.CreateAnd(op.input(1), b.CreateNot(mask)));
}

Value* leading_zeros(Builder& b, Value* x) {
  return b.CreateZExtOrTrunc(b.CreateBinaryIntrinsic(Intrinsic::ctlz, x, b.getFalse()),
                             b.getInt32Ty());
}

Value* find_highest_bit(Operation& op) {
  Builder& b = op.b;
  Value* x = op.input(0);
  if (op.type().is_signed()) x = b.CreateXor(x, b.CreateAShr(x, op.type().bits - 1));
  Value* zeros = leading_zeros(b, x);
  if (op.has("shiftamt")) return b.CreateSelect(b.CreateIsNull(x), b.getInt32(-1), zeros);
  return b.CreateSub(b.getInt32(op.type().bits - 1), zeros);
}

/// `fns`: the offset-th set bit, counted from a base upwards or downwards.
Value* find_nth_bit(Operation& op) {
  Builder& b = op.b;
  Value *offset = op.word(2), *down = b.CreateIsNeg(offset);
  Value* bits =
      b.CreateSelect(down, b.CreateUnaryIntrinsic(Intrinsic::bitreverse, op.word(0)), op.word(0));
  Value* base = b.CreateAnd(b.CreateSelect(down, b.CreateNot(op.word(1)), op.word(1)), 31);
  bits = b.CreateAnd(
      bits,
      b.CreateShl(b.CreateSelect(b.CreateIsNull(offset), b.getInt32(1), b.getInt32(-1)), base));
  Value* wanted = b.CreateBinaryIntrinsic(
      Intrinsic::umax, b.CreateBinaryIntrinsic(Intrinsic::abs, offset, b.getFalse()),
      b.getInt32(1));
  const auto enough_in = [&](Value* part) {
    return b.CreateICmpUGE(b.CreateUnaryIntrinsic(Intrinsic::ctpop, part), wanted);
  };
  Value* position = b.getInt32(0);
  for (unsigned step = 16; step != 0; step /= 2) {
    Value* further = b.CreateAdd(position, b.getInt32(step));
    position =
        b.CreateSelect(enough_in(b.CreateAnd(bits, low_bits(b, bits, further))), position, further);
  }
  return b.CreateSelect(enough_in(bits), b.CreateSelect(down, b.CreateXor(position, 31), position),
                        b.getInt32(-1));
}

/// An amount under `.clamp` or `.wrap`.
Value* limited_amount(Operation& op, unsigned index) {
  if (op.one_of({"clamp", "wrap"}) == "clamp") return minimum(op.b, op.word(index), 32);
  return op.b.CreateAnd(op.word(index), 31);
}

Value* funnel_shift(Operation& op) {
  Builder& b = op.b;
  const bool left = op.one_of({"l", "r"}) == "l";
  Value* amount = limited_amount(op, 2);
  Value* shifted = b.CreateIntrinsic(left ? Intrinsic::fshl : Intrinsic::fshr, {b.getInt32Ty()},
                                     {op.word(1), op.word(0), amount});
  return b.CreateSelect(b.CreateICmpEQ(amount, b.getInt32(32)), op.word(left ? 0 : 1), shifted);
}

Value* bit_manipulation(Operation& op) {
  Builder& b = op.b;
  const StringRef opcode = op.opcode();
  const auto shift_right = op.type().is_signed() ? Instruction::AShr : Instruction::LShr;
  if (opcode == "and") return b.CreateAnd(op.input(0), op.input(1));
  if (opcode == "or") return b.CreateOr(op.input(0), op.input(1));
  if (opcode == "xor") return b.CreateXor(op.input(0), op.input(1));
  if (opcode == "not") return b.CreateNot(op.input(0));
  if (opcode == "cnot") return b.CreateIsNull(op.input(0));
  if (opcode == "shl") return clamped_shift(b, Instruction::Shl, op.input(0), op.word(1));
  if (opcode == "shr") return clamped_shift(b, shift_right, op.input(0), op.word(1));
  if (opcode == "shf") return funnel_shift(op);
  if (opcode == "lop3") return truth_table(op);
  if (opcode == "prmt") return permute_bytes(op);
  if (opcode == "bfe") return extract_field(op);
  if (opcode == "bfi") return insert_field(op);
  if (opcode == "bfind") return find_highest_bit(op);
  if (opcode == "fns") return find_nth_bit(op);
  if (opcode == "clz") return leading_zeros(b, op.input(0));
  if (opcode == "popc") return b.CreateUnaryIntrinsic(Intrinsic::ctpop, op.input(0));
  if (opcode == "brev") return b.CreateUnaryIntrinsic(Intrinsic::bitreverse, op.input(0));
  if (opcode == "bmsk")
    return clamped_shift(b, Instruction::Shl, low_bits(b, op.word(0), limited_amount(op, 1)),
                         limited_amount(op, 0));
  if (opcode == "szext") {
    Value* unused = b.CreateSub(b.getInt32(32), limited_amount(op, 1));
    return clamped_shift(b, shift_right, clamped_shift(b, Instruction::Shl, op.word(0), unused),
                         unused);
  }
  return nullptr;
}

Value* video_element(Operation& op, StringRef name, Value* x, Value* y) {
  Builder& b = op.b;
  if (name == "vadd") return b.CreateAdd(x, y);
  if (name == "vsub") return b.CreateSub(x, y);
  if (name == "vmin") return b.CreateBinaryIntrinsic(Intrinsic::smin, x, y);
  if (name == "vmax") return b.CreateBinaryIntrinsic(Intrinsic::smax, x, y);
  if (name == "vset") return b.CreateZExt(compare_integers(op, x, y, true), x->getType());
  if (name == "vabsdiff")
    return b.CreateBinaryIntrinsic(Intrinsic::abs, b.CreateSub(x, y), b.getFalse());
  if (name != "vavrg") op.refuse();
  Value* sum = b.CreateAdd(x, y);
  return b.CreateAShr(b.CreateAdd(sum, b.CreateZExt(b.CreateIsNotNeg(sum), x->getType())), 1);
}

Value* video(Operation& op) {
  Builder& b = op.b;
  const StringRef opcode = op.opcode();
  if (!opcode.starts_with("v") || (!opcode.ends_with("2") && !opcode.ends_with("4")))
    return nullptr;
  const unsigned count = opcode.back() - '0', bits = 32 / count;
  const unsigned first_source = opcode.starts_with("vset") ? 0 : 1;
  Value* sum = op.word(2);
  Results elements;
  for (unsigned index = 0; index < count; ++index) {
    Value* value =
        video_element(op, opcode.drop_back(),
                      element(b, op.word(0), index, bits, op.type(first_source).is_signed()),
                      element(b, op.word(1), index, bits, op.last_type().is_signed()));
    if (op.has("sat")) {
      const int lowest = op.type().is_signed() ? -(1 << (bits - 1)) : 0;
      value = b.CreateBinaryIntrinsic(Intrinsic::smax, value, number(value, lowest));
      value =
          b.CreateBinaryIntrinsic(Intrinsic::smin, value, number(value, lowest + (1 << bits) - 1));
    }
    sum = b.CreateAdd(sum, value);
    elements.push_back(b.CreateTrunc(value, b.getIntNTy(bits)));
  }
  return op.has("add") ? sum : pack(b, elements);
}

/// An instruction on `.s16x2` or `.u16x2`.
Value* on_both_halves(Operation& op) {
  Builder& b = op.b;
  const std::string name = op.opcode().str() + (op.has("relu") ? ".relu" : "") +
                           (op.type().is_signed() ? ".s16" : ".u16");
  Results halves;
  for (const unsigned shift : {0, 16})
    halves.push_back(
        Operation(b, name, {b.CreateLShr(op.word(0), shift), b.CreateLShr(op.word(1), shift)})
            .emit()[0]);
  return pack(b, halves);
}

} // namespace

std::optional<Results> emit_integer(Operation& op) {
  if (op.has_type() && op.type().count == 2) return Results{on_both_halves(op)};
  for (const auto group : {arithmetic, bit_manipulation, video})
    if (Value* result = group(op)) return Results{result};
  return std::nullopt;
}

} // namespace mekc::cpugen::ptx
