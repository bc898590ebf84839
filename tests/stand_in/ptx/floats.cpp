// Floating-point instructions and conversions. Approximate instructions are as exact as can be.
#include "tests/stand_in/ptx/program.h"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstring>

namespace stand_in::ptx {
namespace {

using enum Modifier;
/// It holds every number of every type exactly, with bits to spare for rounding twice.
using Real = long double;

struct Format {
  explicit Format(Type type)
      : bits(type.bits), fraction_bits(type.kind == Type::bfloat ? 7
                                       : bits == 16              ? 10
                                       : bits == 32              ? 23
                                                                 : 52),
        bias((1 << (bits - fraction_bits - 2)) - 1), sign(Bits{1} << (bits - 1)),
        infinity(Bits(2 * bias + 1) << fraction_bits) {}

  int bits, fraction_bits, bias;
  Bits sign, infinity;

  bool is_denormal(Bits value) const {
    return (value & infinity) == 0 && low_bits(value, fraction_bits) != 0;
  }
};

Real decode(Type type, Bits bits) {
  if (type.bits == 64) return std::bit_cast<double>(bits);
  if (type.bits == 32 || type.kind == Type::bfloat)
    return std::bit_cast<float>(static_cast<std::uint32_t>(bits << (32 - type.bits)));
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const Real magnitude =
      exponent == 31 ? (fraction ? NAN : INFINITY)
                     : std::ldexp(fraction + (exponent ? 1024.F : 0.F), std::max(exponent, 1) - 25);
  return bits >> 15 & 1 ? -magnitude : magnitude;
}

Real to_integral(Real value, Modifier rounding) {
  return rounding == rz   ? std::trunc(value)
         : rounding == rm ? std::floor(value)
         : rounding == rp ? std::ceil(value)
                          : std::nearbyint(value);
}

Bits encode(Type type, Real value, Modifier rounding = rn) {
  const Format format(type);
  if (std::isnan(value)) return type.bits == 64 ? 0xfff8000000000000 : format.sign - 1;
  if (rounding == rn && type.bits == 64) return std::bit_cast<Bits>(static_cast<double>(value));
  if (rounding == rn && type.bits == 32)
    return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  const Bits sign = std::signbit(value) ? format.sign : 0;
  if (std::isinf(value)) return sign | format.infinity;
  const int exponent = std::max(std::ilogb(value), 1 - format.bias);
  if (exponent > format.bias) {
    const bool grows = rounding == rn || rounding == (sign ? rm : rp);
    return sign | (grows ? format.infinity : format.infinity - 1);
  }
  const Bits units =
      std::abs(to_integral(std::ldexp(value, format.fraction_bits - exponent), rounding));
  // The leading one of a normal number carries into the exponent.
  return sign | ((Bits(exponent + format.bias - 1) << format.fraction_bits) + units);
}

Bits flush(Type type, Bits bits) {
  const Format format(type);
  return format.is_denormal(bits) ? bits & format.sign : bits;
}

Modifier rounding_of(const Instruction& instruction) {
  if (instruction.has(rz) || instruction.has(rzi)) return rz;
  if (instruction.has(rm) || instruction.has(rmi)) return rm;
  return instruction.has(rp) || instruction.has(rpi) ? rp : rn;
}

/// Whether `.ftz` concerns this type. In a conversion, it concerns only single precision.
bool flushes(const Instruction& instruction, Type type) {
  return instruction.has(ftz) && (type.bits == 32 || instruction.name[0] != 'c');
}

Real input(const Instruction& instruction, Bits bits) {
  const Type type = instruction.types.back();
  bits = low_bits(bits, type.bits);
  return decode(type, flushes(instruction, type) ? flush(type, bits) : bits);
}

Bits output(const Instruction& instruction, Real value) {
  const Type type = instruction.types.front();
  if (instruction.has(sat)) value = value > 0 ? std::min<Real>(value, 1) : 0;
  if (instruction.has(relu) && value <= 0) value = 0;
  const Bits bits = encode(type, value, rounding_of(instruction));
  return flushes(instruction, type) ? flush(type, bits) : bits;
}

/// A value that rounds in the instruction's direction as the exact result of `operation` does.
template <class Operation>
Real exactly(const Instruction& instruction, Real x, Real y, Real z, Operation operation) {
  const Modifier rounding = rounding_of(instruction);
  const unsigned bits = instruction.types[0].bits;
  if (rounding == rn && bits == 32) return operation(float(x), float(y), float(z));
  if (rounding == rn && bits == 64) return operation(double(x), double(y), double(z));
  const auto in_mode = [&](int mode) {
    std::fesetround(mode);
    const volatile Real a = x, b = y, c = z, result = operation(a, b, c);
    std::fesetround(FE_TONEAREST);
    return result;
  };
  const Real below = in_mode(FE_DOWNWARD), above = in_mode(FE_UPWARD);
  if (below == above) return rounding == rm ? below : above;
  // Of the two neighbours, the odd one is no tie and no number of any narrower type.
  Bits significand = 0;
  std::memcpy(&significand, static_cast<const void*>(&below), sizeof significand);
  return significand % 2 ? below : above;
}

/// Applies `Operation` to each element.
template <auto Operation>
void elementwise(const Instruction& instruction, Values& values) {
  const Type type = instruction.types[0];
  values.out[0] = 0;
  for (unsigned shift = 0; shift < type.bits * type.count; shift += type.bits) {
    const auto operand = [&](unsigned index) {
      return index < instruction.inputs.size() ? input(instruction, values.in[index] >> shift) : 0;
    };
    values.out[0] |= output(instruction, Operation(instruction, operand(0), operand(1), operand(2)))
                     << shift;
  }
}

#define ROUNDED(expression)                                                                        \
  elementwise<[](const Instruction& instruction, Real a, Real b, Real c) {                         \
    return exactly(                                                                                \
        instruction, a, b, c,                                                                      \
        [](auto x, [[maybe_unused]] auto y, [[maybe_unused]] auto z) { return expression; });      \
  }>
#define UNARY(expression)                                                                          \
  elementwise<[](const Instruction&, Real x, Real, Real) -> Real { return expression; }>

template <bool Lower>
Real extreme(const Instruction& instruction, Real x, Real y, Real z) {
  const auto pick = [&](Real a, Real b) -> Real {
    if (std::isnan(a) || std::isnan(b)) return instruction.has(NaN) ? NAN : std::isnan(a) ? b : a;
    return (a == b ? std::signbit(a) : a < b) == Lower ? a : b;
  };
  return instruction.inputs.size() == 3 ? pick(pick(x, y), z) : pick(x, y);
}

/// The reciprocal of a huge divisor counts as zero.
Real approximate_quotient(const Instruction&, Real x, Real y, Real) {
  return std::abs(y) > 0x1p126 ? x * std::copysign(0.L, y) : x / y;
}

Bits to_integer(Type to, Type from, Real value) {
  if (std::isnan(value)) return from.bits == 64 || to.bits == 64 ? Bits{1} << (to.bits - 1) : 0;
  const Real end = std::ldexp(1.L, to.bits - to.is_signed());
  value = std::clamp(value, to.is_signed() ? -end : 0, end - 1);
  return value < 0 ? static_cast<Bits>(static_cast<std::int64_t>(value)) : static_cast<Bits>(value);
}

void convert(const Instruction& instruction, Values& values) {
  const Type to = instruction.types[0], from = instruction.types[1];
  if (!to.is_float() && !from.is_float() && !instruction.has(sat)) {
    values.out[0] = to.extend(from.extend(values.in[0]));
    return;
  }
  values.out[0] = 0;
  for (unsigned element = 0; element < to.count; ++element) {
    const Bits bits = from.extend(values.in[element]);
    Real value = from.is_float()    ? input(instruction, bits)
                 : from.is_signed() ? Real(static_cast<std::int64_t>(bits))
                                    : Real(bits);
    if (instruction.has(rni) || instruction.has(rzi) || instruction.has(rmi) ||
        instruction.has(rpi))
      value = to_integral(value, rounding_of(instruction));
    // Of two inputs, the first goes to the upper half.
    values.out[0] = values.out[0] << 16 | (to.is_float() ? output(instruction, value)
                                                         : to.extend(to_integer(to, from, value)));
  }
}

void test_class(const Instruction& instruction, Values& values) {
  const Real x = input(instruction, values.in[0]);
  const bool is_denormal = Format(instruction.types[0]).is_denormal(values.in[0]);
  values.out[0] = instruction.has(Modifier::finite) ? std::isfinite(x)
                  : instruction.has(infinite)       ? std::isinf(x)
                  : instruction.has(number)         ? !std::isnan(x)
                  : instruction.has(notanumber)     ? std::isnan(x)
                  : instruction.has(subnormal)      ? is_denormal
                                                    : std::isfinite(x) && !is_denormal;
}

void copy_sign(const Instruction& instruction, Values& values) {
  const Bits sign = Format(instruction.types[0]).sign;
  values.out[0] = (values.in[0] & sign) | (values.in[1] & (sign - 1));
}

/// `abs` and `neg` keep the payload of a NaN.
template <bool Negates>
void change_sign(const Instruction& instruction, Values& values) {
  const Type type = instruction.types[0];
  const Bits sign = Format(type).sign;
  values.out[0] = 0;
  for (unsigned shift = 0; shift < type.bits * type.count; shift += type.bits) {
    Bits x = low_bits(values.in[0] >> shift, type.bits);
    if (instruction.has(ftz)) x = flush(type, x);
    values.out[0] |= (Negates ? x ^ sign : x & ~sign) << shift;
  }
}

} // namespace

Compute find_float_operation(std::string_view opcode, const Instruction& instruction) {
  static const std::map<std::string_view, Compute> operations{{"add", ROUNDED(x + y)},
                                                              {"sub", ROUNDED(x - y)},
                                                              {"mul", ROUNDED(x * y)},
                                                              {"div", ROUNDED(x / y)},
                                                              {"fma", ROUNDED(std::fma(x, y, z))},
                                                              {"mad", ROUNDED(std::fma(x, y, z))},
                                                              {"rcp", ROUNDED(1 / x)},
                                                              {"sqrt", ROUNDED(std::sqrt(x))},
                                                              {"rsqrt", UNARY(1 / std::sqrt(x))},
                                                              {"ex2", UNARY(std::exp2(x))},
                                                              {"lg2", UNARY(std::log2(x))},
                                                              {"sin", UNARY(std::sin(x))},
                                                              {"cos", UNARY(std::cos(x))},
                                                              {"tanh", UNARY(std::tanh(x))},
                                                              {"min", elementwise<extreme<true>>},
                                                              {"max", elementwise<extreme<false>>},
                                                              {"abs", change_sign<false>},
                                                              {"neg", change_sign<true>},
                                                              {"copysign", copy_sign},
                                                              {"testp", test_class}};
  if (opcode == "cvt")
    return instruction.types.size() == 2 && instruction.types[1].count == 1 ? convert : nullptr;
  if (!instruction.types[0].is_float()) return nullptr;
  if (opcode == "div" && instruction.has(approx)) return elementwise<approximate_quotient>;
  const auto found = operations.find(opcode);
  return found == operations.end() ? nullptr : found->second;
}

Bits add_floats(Type type, Bits x, Bits y, bool flushes) {
  Instruction addition{.name = "add", .types = {type}, .inputs = std::vector<Operand>(2)};
  addition.modifiers[static_cast<std::size_t>(ftz)] = flushes;
  Values values{{x, y}};
  find_float_operation("add", addition)(addition, values);
  return values.out[0];
}

std::partial_ordering compare_floats(const Instruction& instruction, Bits x, Bits y) {
  return input(instruction, x) <=> input(instruction, y);
}

Bits float_one(Type type) { return encode(type, 1); }

} // namespace stand_in::ptx
