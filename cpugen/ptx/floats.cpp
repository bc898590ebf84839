// Floating-point arithmetic, conversions, and comparisons of every type.
#include "cpugen/ptx/numbers.h"

#include <cmath>
#include <numbers>

namespace mekc::cpugen::ptx {
namespace {

using format::RoundedOperation;
using format::Rounding;

/// Applies `.ftz`, which concerns only single precision.
Value* flushed(Operation& op, Value* x) {
  if (!op.has("ftz") || !x->getType()->isFloatTy() || op.has("approx")) return x;
  return flush_to_zero(op.b, x);
}

Value* float_input(Operation& op, unsigned index, unsigned element) {
  return flushed(op, unpack_float(op.b, op.input(index), op.last_type(), element));
}

/// Applies `.sat` and `.relu`.
Value* limited(Operation& op, Value* x) {
  Builder& b = op.b;
  Value* zero = ConstantFP::get(x->getType(), 0);
  Value* one = ConstantFP::get(x->getType(), 1);
  if (op.has("relu")) return b.CreateSelect(b.CreateFCmpOLT(x, zero), zero, x);
  if (!op.has("sat")) return x;
  x = b.CreateSelect(b.CreateFCmpOGT(x, zero), x, zero);
  return b.CreateSelect(b.CreateFCmpOLT(x, one), x, one);
}

Value* rounded(Operation& op, RoundedOperation operation, Value* x, Value* y, Value* z) {
  Builder& b = op.b;
  if (const Rounding rounding = op.rounding(); rounding != Rounding::nearest) {
    // The maths library is full of these, so they must not be calls.
    if (Type* type = x->getType(); type->isFloatTy()) {
      if (operation == RoundedOperation::fma) return directed_fma(b, x, y, z, rounding);
      if (operation == RoundedOperation::add)
        return directed_fma(b, x, ConstantFP::get(type, 1), y, rounding);
      if (operation == RoundedOperation::multiply)
        return directed_fma(b, x, y, ConstantFP::getZero(type, rounding != Rounding::down),
                            rounding);
    }
    CallInst* call =
        call_service(b, x->getType()->isFloatTy() ? "rounded_f32" : "rounded_f64", x->getType(),
                     {b.getInt32(static_cast<unsigned>(operation)),
                      b.getInt32(static_cast<unsigned>(rounding)), x, y, z});
    call->getCalledFunction()->setDoesNotAccessMemory();
    call->getCalledFunction()->setWillReturn();
    return call;
  }
  switch (operation) {
  case RoundedOperation::add:
    return b.CreateFAdd(x, y);
  case RoundedOperation::multiply:
    return b.CreateFMul(x, y);
  case RoundedOperation::fma:
    return b.CreateFMA(x, y, z);
  case RoundedOperation::divide:
    return b.CreateFDiv(x, y);
  case RoundedOperation::square_root:
    break;
  }
  return b.CreateUnaryIntrinsic(Intrinsic::sqrt, x);
}

Value* hyperbolic_tangent(Builder& b, Value* x) {
  const auto real = [&](double value) { return ConstantFP::get(x->getType(), value); };
  Value* growth = exp(b, b.CreateFAdd(x, x));
  Value* result = b.CreateFSub(real(1), b.CreateFDiv(real(2), b.CreateFAdd(growth, real(1))));
  Value* small = b.CreateFCmpOLT(b.CreateUnaryIntrinsic(Intrinsic::fabs, x), real(0x1p-8));
  return b.CreateSelect(small, x, result);
}

Value* unary_arithmetic(Operation& op, Value* x) {
  Builder& b = op.b;
  const StringRef opcode = op.opcode();
  Value* one = ConstantFP::get(x->getType(), 1);
  if (opcode == "neg") return b.CreateFNeg(x);
  if (opcode == "abs") return b.CreateUnaryIntrinsic(Intrinsic::fabs, x);
  if (opcode == "sqrt") return rounded(op, RoundedOperation::square_root, x, x, x);
  if (opcode == "rcp") return rounded(op, RoundedOperation::divide, one, x, x);
  if (opcode == "rsqrt") return b.CreateFDiv(one, b.CreateUnaryIntrinsic(Intrinsic::sqrt, x));
  if (!x->getType()->isFloatTy()) op.refuse();
  if (opcode == "ex2") return exp2(b, x);
  if (opcode == "lg2") return log2(b, x);
  if (opcode == "tanh") return hyperbolic_tangent(b, x);
  if (opcode == "sin" || opcode == "cos") return fast_sine(b, x, opcode == "cos");
  op.refuse();
}

Value* arithmetic(Operation& op, unsigned element) {
  Builder& b = op.b;
  const StringRef opcode = op.opcode();
  Value* x = float_input(op, 0, element);
  if (op.input_count() == 1) return unary_arithmetic(op, x);
  Value* y = float_input(op, 1, element);
  if (opcode == "fma" || opcode == "mad") {
    Value* z = float_input(op, 2, element);
    if (op.type().bits == 16) // Single precision would round twice.
      for (Value** term : {&x, &y, &z}) *term = b.CreateFPExt(*term, b.getDoubleTy());
    return rounded(op, RoundedOperation::fma, x, y, z);
  }
  if (op.input_count() != 2) op.refuse();
  if (opcode == "add") return rounded(op, RoundedOperation::add, x, y, y);
  if (opcode == "sub") return rounded(op, RoundedOperation::add, x, b.CreateFNeg(y), y);
  if (opcode == "mul") return rounded(op, RoundedOperation::multiply, x, y, y);
  if (opcode == "div") return rounded(op, RoundedOperation::divide, x, y, y);
  if (opcode == "copysign") return b.CreateCopySign(y, x);
  if (opcode == "min") return op.has("NaN") ? b.CreateMinimum(x, y) : b.CreateMinimumNum(x, y);
  if (opcode == "max") return op.has("NaN") ? b.CreateMaximum(x, y) : b.CreateMaximumNum(x, y);
  op.refuse();
}

Value* convert_integer(Operation& op, NumberType to, NumberType from) {
  Builder& b = op.b;
  if (!op.has("sat")) return b.CreateIntCast(op.input(0), to.storage(b), from.is_signed());
  const unsigned bits = std::max(to.bits, from.bits) * 2;
  Value* value = b.CreateIntCast(op.input(0), b.getIntNTy(bits), from.is_signed());
  const APInt highest = APInt::getLowBitsSet(bits, to.bits - (to.is_signed() ? 1 : 0));
  value = b.CreateBinaryIntrinsic(Intrinsic::smin, value, b.getInt(highest));
  value = b.CreateBinaryIntrinsic(Intrinsic::smax, value,
                                  b.getInt(to.is_signed() ? ~highest : APInt::getZero(bits)));
  return b.CreateTrunc(value, to.storage(b));
}

Value* convert(Operation& op) {
  Builder& b = op.b;
  const NumberType to = op.type(0), from = op.type(1);
  if (!to.is_float() && !from.is_float()) return convert_integer(op, to, from);
  if (from.count != 1) op.refuse();
  const Rounding rounding = op.rounding();
  if (!from.is_float()) {
    op.has("ftz");
    Type* exact = from.bits <= 32 ? b.getDoubleTy() : Type::getX86_FP80Ty(b.getContext());
    if (rounding == Rounding::nearest && to.bits > 16) exact = to.storage(b);
    Value* value =
        from.is_signed() ? b.CreateSIToFP(op.input(0), exact) : b.CreateUIToFP(op.input(0), exact);
    return round_to(b, limited(op, value), to, rounding);
  }
  const Intrinsic::ID to_integral =
      StringSwitch<Intrinsic::ID>(op.one_of({"rni", "rzi", "rmi", "rpi"}))
          .Case("rni", Intrinsic::roundeven)
          .Case("rzi", to.is_float() ? Intrinsic::trunc : Intrinsic::not_intrinsic)
          .Case("rmi", Intrinsic::floor)
          .Case("rpi", Intrinsic::ceil)
          .Default(Intrinsic::not_intrinsic);
  Results elements;
  for (unsigned index = to.count; index-- > 0;) {
    Value* value = float_input(op, index, 0);
    if (to_integral != Intrinsic::not_intrinsic) value = b.CreateUnaryIntrinsic(to_integral, value);
    value = limited(op, value);
    elements.push_back(to.is_float() ? flushed(op, round_to(b, value, to, rounding))
                                     : float_to_integer(b, value, to.storage(b), to.is_signed()));
  }
  return pack(b, elements);
}

struct Relation {
  StringLiteral name;
  CmpInst::Predicate floats, unsigned_integers = CmpInst::BAD_ICMP_PREDICATE;
};
constexpr std::array<Relation, 18> relations{{
    {"eq", CmpInst::FCMP_OEQ, CmpInst::ICMP_EQ},
    {"ne", CmpInst::FCMP_ONE, CmpInst::ICMP_NE},
    {"lt", CmpInst::FCMP_OLT, CmpInst::ICMP_ULT},
    {"le", CmpInst::FCMP_OLE, CmpInst::ICMP_ULE},
    {"gt", CmpInst::FCMP_OGT, CmpInst::ICMP_UGT},
    {"ge", CmpInst::FCMP_OGE, CmpInst::ICMP_UGE},
    {"lo", CmpInst::FCMP_OLT, CmpInst::ICMP_ULT},
    {"ls", CmpInst::FCMP_OLE, CmpInst::ICMP_ULE},
    {"hi", CmpInst::FCMP_OGT, CmpInst::ICMP_UGT},
    {"hs", CmpInst::FCMP_OGE, CmpInst::ICMP_UGE},
    {"equ", CmpInst::FCMP_UEQ},
    {"neu", CmpInst::FCMP_UNE},
    {"ltu", CmpInst::FCMP_ULT},
    {"leu", CmpInst::FCMP_ULE},
    {"gtu", CmpInst::FCMP_UGT},
    {"geu", CmpInst::FCMP_UGE},
    {"num", CmpInst::FCMP_ORD},
    {"nan", CmpInst::FCMP_UNO},
}};

Value* compare(Operation& op, unsigned element) {
  if (op.last_type().is_float())
    for (const Relation& relation : relations)
      if (op.has(relation.name))
        return op.b.CreateFCmp(relation.floats, float_input(op, 0, element),
                               float_input(op, 1, element));
  return compare_integers(op, op.input(0), op.input(1), op.last_type().is_signed());
}

/// Joins a comparison with the optional third operand.
Value* combine(Operation& op, Value* holds) {
  if (op.has("and")) return op.b.CreateAnd(holds, op.flag(2));
  if (op.has("or")) return op.b.CreateOr(holds, op.flag(2));
  if (op.has("xor")) return op.b.CreateXor(holds, op.flag(2));
  return holds;
}

Value* set(Operation& op) {
  Builder& b = op.b;
  const NumberType to = op.type(0);
  const unsigned count = op.last_type().count;
  Value* truth = to.is_float()
                     ? round_to(b, ConstantFP::get(b.getFloatTy(), 1), to, Rounding::nearest)
                     : Constant::getAllOnesValue(b.getIntNTy(to.bits / count));
  Results elements;
  for (unsigned element = 0; element < count; ++element)
    elements.push_back(b.CreateSelect(combine(op, compare(op, element)), truth,
                                      Constant::getNullValue(truth->getType())));
  return pack(b, elements);
}

Value* test_class(Operation& op) {
  const StringRef name =
      op.one_of({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  return op.b.createIsFPClass(op.input(0), StringSwitch<FPClassTest>(name)
                                               .Case("finite", fcFinite)
                                               .Case("infinite", fcInf)
                                               .Case("number", ~fcNan)
                                               .Case("notanumber", fcNan)
                                               .Case("normal", fcNormal | fcZero)
                                               .Default(fcSubnormal));
}

} // namespace

Value* compare_integers(Operation& op, Value* x, Value* y, bool is_signed) {
  for (const Relation& relation : relations) {
    const CmpInst::Predicate predicate = relation.unsigned_integers;
    if (predicate != CmpInst::BAD_ICMP_PREDICATE && op.has(relation.name))
      return op.b.CreateICmp(is_signed ? ICmpInst::getSignedPredicate(predicate) : predicate, x, y);
  }
  op.refuse();
}

std::optional<Results> emit_comparison(Operation& op) {
  Builder& b = op.b;
  const StringRef opcode = op.opcode();
  if (opcode == "set") return Results{set(op)};
  if (opcode == "testp") return Results{test_class(op)};
  if (opcode == "selp") return Results{b.CreateSelect(op.flag(2), op.input(0), op.input(1))};
  if (opcode == "slct") {
    Value* zero = Constant::getNullValue(op.last_type().storage(b));
    Value* first = op.last_type().is_float() ? b.CreateFCmpOGE(float_input(op, 2, 0), zero)
                                             : b.CreateICmpSGE(op.input(2), zero);
    Type* type = op.type(0).storage(b);
    return Results{b.CreateSelect(first, op.input(0, type), op.input(1, type))};
  }
  if (opcode != "setp") return std::nullopt;
  Value* first = compare(op, 0);
  Value* second = op.type().count == 2 ? compare(op, 1) : b.CreateNot(first);
  return Results{combine(op, first), combine(op, second)};
}

std::optional<Results> emit_float(Operation& op) {
  if (op.opcode() == "cvt") return Results{convert(op)};
  if (!op.has_type() || !op.type().is_float()) return std::nullopt;
  op.one_of({"approx", "full"});
  Results elements;
  for (unsigned element = 0; element < op.type().count; ++element) {
    Value* value = limited(op, arithmetic(op, element));
    elements.push_back(flushed(op, round_to(op.b, value, op.type(), Rounding::nearest)));
  }
  return Results{pack(op.b, elements)};
}

} // namespace mekc::cpugen::ptx
