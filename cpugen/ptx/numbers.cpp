#include "cpugen/ptx/numbers.h"

#include <cmath>
#include <numbers>

namespace mekc::cpugen::ptx {
namespace {

using format::Rounding;

Value* real(Value* like, double value) { return ConstantFP::get(like->getType(), value); }
Value* absolute(Builder& b, Value* x) { return b.CreateUnaryIntrinsic(Intrinsic::fabs, x); }

Value* bits_of(Builder& b, Value* x) {
  return b.CreateBitCast(x, b.getIntNTy(x->getType()->getPrimitiveSizeInBits()));
}

/// Coefficients run from the highest power down.
Value* polynomial(Builder& b, Value* x, ArrayRef<double> coefficients) {
  Value* sum = real(x, coefficients.front());
  for (const double coefficient : coefficients.drop_front())
    sum = b.CreateFMA(sum, x, real(x, coefficient));
  return sum;
}

/// Keeps NaN.
Value* clamp(Builder& b, Value* x, double lowest, double highest) {
  x = b.CreateSelect(b.CreateFCmpOGT(real(x, lowest), x), real(x, lowest), x);
  return b.CreateSelect(b.CreateFCmpOLT(real(x, highest), x), real(x, highest), x);
}

/// Adding this leaves a small float's nearest integer in the low bits.
constexpr double integer_shifter = 0x1.8p23;

/// x times 2^n, where `shifted` is n plus `integer_shifter`. Two steps reach denormals and
/// infinity.
Value* scale(Builder& b, Value* x, Value* shifted) {
  Value* exponent = b.CreateSub(bits_of(b, shifted), bits_of(b, real(x, integer_shifter)));
  Value* half = b.CreateAShr(exponent, 1);
  for (Value* step : {half, b.CreateSub(exponent, half)}) {
    Value* power = b.CreateShl(b.CreateAdd(step, b.getInt32(127)), 23);
    x = b.CreateFMul(x, b.CreateBitCast(power, x->getType()));
  }
  return x;
}

/// Moves `bits`, whose value `nearest` is the closest to `exact`, one step if `rounding` says so.
Value* redirect(Builder& b, Value* bits, Value* nearest, Value* exact, Rounding rounding) {
  nearest = b.CreateFPExt(nearest, exact->getType());
  Value* shrink = b.CreateFCmpOGT(absolute(b, nearest), absolute(b, exact));
  Value* one = ConstantInt::get(bits->getType(), 1);
  Value* stepped = b.CreateSelect(shrink, b.CreateSub(bits, one), b.CreateAdd(bits, one));
  Value* wrong = rounding == Rounding::zero   ? shrink
                 : rounding == Rounding::down ? b.CreateFCmpOGT(nearest, exact)
                                              : b.CreateFCmpOLT(nearest, exact);
  return b.CreateSelect(wrong, stepped, bits);
}

/// Rounds to odd, after which a second rounding to a narrower type is still correct.
Value* to_odd_float(Builder& b, Value* value) {
  if (value->getType()->isFloatTy()) return value;
  Value* cut = round_to(b, value, {NumberType::Kind::ieee, 32}, Rounding::zero);
  Value* inexact = b.CreateFCmpONE(b.CreateFPExt(cut, value->getType()), value);
  return b.CreateBitCast(b.CreateOr(bits_of(b, cut), b.CreateZExt(inexact, b.getInt32Ty())),
                         b.getFloatTy());
}

Value* nearest_16_bits(Builder& b, Value* single, NumberType type) {
  Value* bits = nullptr;
  if (type.kind == NumberType::Kind::ieee) {
    bits = bits_of(b, b.CreateFPTrunc(single, b.getHalfTy()));
  } else {
    Value* wide = bits_of(b, single);
    Value* bias = b.CreateAdd(b.CreateAnd(b.CreateLShr(wide, 16), 1), b.getInt32(0x7fff));
    bits = b.CreateTrunc(b.CreateLShr(b.CreateAdd(wide, bias), 16), b.getInt16Ty());
  }
  return b.CreateSelect(b.CreateFCmpUNO(single, single), b.getInt16(0x7fff), bits);
}

} // namespace

Value* unpack_float(Builder& b, Value* stored, NumberType type, unsigned index) {
  if (type.bits > 16) return stored;
  Value* bits = b.CreateTrunc(b.CreateLShr(stored, 16 * index), b.getInt16Ty());
  if (type.kind == NumberType::Kind::ieee)
    return b.CreateFPExt(b.CreateBitCast(bits, b.getHalfTy()), b.getFloatTy());
  return b.CreateBitCast(b.CreateShl(b.CreateZExt(bits, b.getInt32Ty()), 16), b.getFloatTy());
}

Value* round_to(Builder& b, Value* value, NumberType type, Rounding rounding) {
  if (type.bits == 16) {
    Value* single = to_odd_float(b, value);
    Value* bits = nearest_16_bits(b, single, type);
    if (rounding == Rounding::nearest) return bits;
    return redirect(b, bits, unpack_float(b, bits, type, 0), single, rounding);
  }
  Value* nearest = b.CreateFPCast(value, type.storage(b));
  if (rounding == Rounding::nearest || value->getType()->getPrimitiveSizeInBits() <= type.bits)
    return nearest;
  return b.CreateBitCast(redirect(b, bits_of(b, nearest), nearest, value, rounding),
                         nearest->getType());
}

Value* directed_fma(Builder& b, Value* x, Value* y, Value* z, Rounding rounding) {
  const auto wide = [&](Value* single) { return b.CreateFPExt(single, b.getDoubleTy()); };
  // When rounding down, an exact cancellation gives a negative zero.
  const auto mirrored = [&](Value* v) { return rounding == Rounding::down ? b.CreateFNeg(v) : v; };
  Value *product = mirrored(b.CreateFMul(wide(x), wide(y))), *addend = mirrored(wide(z));
  // The product is exact, and Knuth's two-sum finds what the sum has lost.
  Value* sum = b.CreateFAdd(product, addend);
  Value* taken = b.CreateFSub(sum, product);
  Value* lost =
      b.CreateFAdd(b.CreateFSub(product, b.CreateFSub(sum, taken)), b.CreateFSub(addend, taken));
  // Rounding to odd keeps the second rounding correct.
  Value* bits = bits_of(b, sum);
  Value* cut = b.CreateSub(bits, b.CreateLShr(b.CreateXor(bits, bits_of(b, lost)), 63));
  bits = b.CreateSelect(b.CreateFCmpONE(lost, real(lost, 0)), b.CreateOr(cut, 1), bits);
  return round_to(b, mirrored(b.CreateBitCast(bits, b.getDoubleTy())), {NumberType::Kind::ieee, 32},
                  rounding);
}

Value* flush_to_zero(Builder& b, Value* x) {
  constexpr unsigned sign = 1U << 31, exponent = 255U << 23;
  Value* bits = bits_of(b, x);
  return b.CreateBitCast(
      b.CreateSelect(b.CreateIsNull(b.CreateAnd(bits, exponent)), b.CreateAnd(bits, sign), bits),
      x->getType());
}

Value* pack(Builder& b, ArrayRef<Value*> elements) {
  if (elements.size() == 1) return elements[0];
  const unsigned bits = elements[0]->getType()->getPrimitiveSizeInBits();
  Type* whole = b.getIntNTy(bits * elements.size());
  Value* packed = ConstantInt::get(whole, 0);
  for (const auto [index, element] : enumerate(elements))
    packed = b.CreateOr(packed, b.CreateShl(coerce(b, element, whole), index * bits));
  return packed;
}

Value* float_to_integer(Builder& b, Value* value, Type* type, bool is_signed) {
  const unsigned bits = type->getIntegerBitWidth();
  const APInt lowest = is_signed ? APInt::getSignedMinValue(bits) : APInt::getZero(bits);
  const double limit = std::ldexp(1.0, is_signed ? bits - 1 : bits);
  Value* result = is_signed ? b.CreateFPToSI(value, type) : b.CreateFPToUI(value, type);
  result = b.CreateSelect(b.CreateFCmpOGT(value, real(value, is_signed ? -limit : 0)), result,
                          b.getInt(lowest));
  result = b.CreateSelect(b.CreateFCmpOGE(value, real(value, limit)), b.getInt(~lowest), result);
  const bool nan_is_zero = bits < 64 && !value->getType()->isDoubleTy();
  return b.CreateSelect(b.CreateFCmpUNO(value, value),
                        b.getInt(nan_is_zero ? APInt::getZero(bits) : APInt::getSignMask(bits)),
                        result);
}

Value* clamped_shift(Builder& b, Instruction::BinaryOps opcode, Value* value, Value* amount) {
  Type* type = value->getType();
  Value* largest = ConstantInt::get(amount->getType(), type->getScalarSizeInBits() - 1);
  if (opcode == Instruction::AShr)
    return b.CreateAShr(
        value,
        b.CreateZExtOrTrunc(b.CreateBinaryIntrinsic(Intrinsic::umin, amount, largest), type));
  return b.CreateSelect(b.CreateICmpULE(amount, largest),
                        b.CreateBinOp(opcode, value, b.CreateZExtOrTrunc(amount, type)),
                        Constant::getNullValue(type));
}

Value* total_division(Builder& b, Instruction::BinaryOps opcode, Value* dividend, Value* divisor) {
  Type* type = divisor->getType();
  Value* all_ones = Constant::getAllOnesValue(type);
  Value* by_zero = b.CreateIsNull(divisor);
  Value* by_minus_one = b.CreateICmpEQ(divisor, all_ones);
  const bool is_signed = opcode == Instruction::SDiv || opcode == Instruction::SRem;
  Value* dangerous = is_signed ? b.CreateOr(by_zero, by_minus_one) : by_zero;
  Value* result = b.CreateBinOp(opcode, dividend,
                                b.CreateSelect(dangerous, ConstantInt::get(type, 1), divisor));
  if (opcode == Instruction::SDiv)
    result = b.CreateSelect(by_minus_one, b.CreateNeg(dividend), result);
  return b.CreateSelect(by_zero, all_ones, result);
}

Value* exp2(Builder& b, Value* x) {
  x = clamp(b, x, -152, 129);
  Value* shifted = b.CreateFAdd(x, real(x, integer_shifter));
  Value* fraction = b.CreateFSub(x, b.CreateFSub(shifted, real(x, integer_shifter)));
  // Taylor's series of 2^x, which is accurate enough on [-1/2, 1/2].
  SmallVector<double> coefficients{1};
  for (int power = 1; power <= 7; ++power)
    coefficients.insert(coefficients.begin(), coefficients.front() * std::numbers::ln2 / power);
  return scale(b, polynomial(b, fraction, coefficients), shifted);
}

Value* exp(Builder& b, Value* x) {
  constexpr double ln2_high = static_cast<float>(std::numbers::ln2);
  x = clamp(b, x, -105, 89);
  Value* shifted = b.CreateFMA(x, real(x, std::numbers::log2e), real(x, integer_shifter));
  Value* whole = b.CreateFSub(shifted, real(x, integer_shifter));
  Value* rest = b.CreateFMA(whole, real(x, -ln2_high), x);
  rest = b.CreateFMA(whole, real(x, ln2_high - std::numbers::ln2), rest);
  return scale(b,
               polynomial(b, rest, {1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, 1. / 2, 1, 1}),
               shifted);
}

Value* log2(Builder& b, Value* x) {
  Value* denormal = b.CreateFCmpOLT(x, real(x, 0x1p-126));
  Value* bits = bits_of(b, b.CreateSelect(denormal, b.CreateFMul(x, real(x, 0x1p23)), x));
  Value* exponent = b.CreateAShr(b.CreateSub(bits, bits_of(b, real(x, std::sqrt(0.5)))), 23);
  Value* mantissa = b.CreateBitCast(b.CreateSub(bits, b.CreateShl(exponent, 23)), x->getType());
  exponent = b.CreateSub(exponent, b.CreateSelect(denormal, b.getInt32(23), b.getInt32(0)));
  // ln m = 2 artanh((m - 1) / (m + 1))
  Value* ratio =
      b.CreateFDiv(b.CreateFSub(mantissa, real(x, 1)), b.CreateFAdd(mantissa, real(x, 1)));
  constexpr double unit = 2 * std::numbers::log2e;
  Value* series =
      polynomial(b, b.CreateFMul(ratio, ratio), {unit / 9, unit / 7, unit / 5, unit / 3, unit});
  Value* result = b.CreateFMA(ratio, series, b.CreateSIToFP(exponent, x->getType()));
  result = b.CreateSelect(b.CreateFCmpOEQ(x, real(x, INFINITY)), x, result);
  result = b.CreateSelect(b.CreateFCmpOEQ(x, real(x, 0)), real(x, -INFINITY), result);
  return b.CreateSelect(b.CreateFCmpULT(x, real(x, 0)), real(x, NAN), result);
}

Value* fast_sine(Builder& b, Value* x, bool cosine) {
  constexpr double pi_high = static_cast<float>(std::numbers::pi);
  // sin x = ±sin(x - nπ), and cos x = ±sin(x - (n - 1/2)π), with the sign of (-1)^n.
  Value* phase = real(x, cosine ? 0.5 : 0);
  Value* shifted =
      b.CreateFAdd(b.CreateFMA(x, real(x, std::numbers::inv_pi), phase), real(x, integer_shifter));
  Value* turns = b.CreateFSub(b.CreateFSub(shifted, real(x, integer_shifter)), phase);
  Value* rest = b.CreateFMA(turns, real(x, -pi_high), x);
  rest = clamp(b, b.CreateFMA(turns, real(x, pi_high - std::numbers::pi), rest), -2, 2);
  Value* series =
      polynomial(b, b.CreateFMul(rest, rest),
                 {1. / 6227020800, -1. / 39916800, 1. / 362880, -1. / 5040, 1. / 120, -1. / 6, 1});
  Value* sine = bits_of(b, b.CreateFMul(rest, series));
  return b.CreateBitCast(b.CreateXor(sine, b.CreateShl(bits_of(b, shifted), 31)), x->getType());
}

} // namespace mekc::cpugen::ptx
