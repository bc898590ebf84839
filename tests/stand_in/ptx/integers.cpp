// Instructions on integers and bits, moves and comparisons.
#include "tests/stand_in/ptx/program.h"

#include <algorithm>
#include <bit>

namespace stand_in::ptx {
namespace {

using enum Modifier;
/// It holds any operand with its sign, and any product of signed ones.
__extension__ using Wide = __int128;
__extension__ using UnsignedWide = unsigned __int128;

Wide widen(Type type, Bits bits) {
  const Bits extended = type.extend(bits);
  return type.is_signed() ? Wide{static_cast<std::int64_t>(extended)} : Wide{extended};
}

struct Operands {
  const Instruction& instruction;
  Values& values;
  Type type;
  Wide a, b, c;

  bool has(Modifier modifier) const { return instruction.has(modifier); }
  /// An input that has 32 bits whatever the type.
  std::uint32_t word(unsigned index) const { return values.in[index]; }
  Bits unsigned_a() const { return low_bits(a, type.bits); }
};

template <auto Operation>
void on_integers(const Instruction& instruction, Values& values) {
  const Type type = instruction.types[0];
  Bits result = 0;
  for (unsigned shift = 0; shift < type.bits * type.count; shift += type.bits) {
    const auto input = [&](unsigned index) { return widen(type, values.in[index] >> shift); };
    Wide element = Operation(Operands{instruction, values, type, input(0), input(1), input(2)});
    if (instruction.has(relu)) element = std::max<Wide>(element, 0);
    if (instruction.has(sat)) element = std::clamp<Wide>(element, INT32_MIN, INT32_MAX);
    result |= type.count == 1 ? static_cast<Bits>(element) : low_bits(element, type.bits) << shift;
  }
  values.out[0] = type.kind == Type::predicate ? result & 1 : result;
}

#define OPERATION(expression) on_integers<[](const Operands& o) -> Wide { return expression; }>

/// `x + sign * y`. With `chained`, the carry or borrow goes in, and with `.cc` it comes out.
Wide sum(const Operands& o, Wide x, int sign, Wide y, bool chained) {
  const int carry = chained && o.values.carry;
  const Wide unsigned_sum =
      low_bits(x, o.type.bits) + sign * (Wide{low_bits(y, o.type.bits)} + carry);
  if (o.has(cc)) o.values.carry = unsigned_sum >> o.type.bits != 0;
  return x + sign * (y + carry);
}

Wide product(const Operands& o) {
  const UnsignedWide whole = static_cast<UnsignedWide>(o.a) * static_cast<UnsignedWide>(o.b);
  if (o.has(wide)) return static_cast<Wide>(whole);
  return widen(o.type, o.has(hi) ? whole >> o.type.bits : whole);
}

Wide product_of_24_bits(const Operands& o) {
  const Type narrow{o.type.kind, 24};
  return widen(o.type, widen(narrow, o.a) * widen(narrow, o.b) >> (o.has(hi) ? 16 : 0));
}

Wide multiply_add(const Operands& o) {
  return sum(o, product(o), 1, o.has(wide) ? Wide{o.values.in[2]} : o.c, false);
}

Wide reverse_bits(const Operands& o) {
  Bits result = 0;
  for (unsigned bit = 0; bit < o.type.bits; ++bit)
    result = result << 1 | (o.unsigned_a() >> bit & 1);
  return result;
}

Wide find_top_bit(const Operands& o) {
  const int position =
      static_cast<int>(std::bit_width(static_cast<Bits>(o.a < 0 ? ~o.a : o.a))) - 1;
  return position >= 0 && o.has(shiftamt) ? static_cast<int>(o.type.bits) - 1 - position : position;
}

Wide find_nth_set_bit(const Operands& o) {
  const int offset = o.word(2);
  if (offset == 0) return o.word(1) < 32 && (o.word(0) >> o.word(1) & 1) ? o.b : -1;
  std::int64_t left = std::abs(std::int64_t{offset});
  for (unsigned at = o.word(1); at < 32; at += offset > 0 ? 1 : -1)
    if ((o.word(0) >> at & 1) && --left == 0) return at;
  return -1;
}

Wide extract_field(const Operands& o) {
  const unsigned start = o.word(1) & 255, length = std::min(o.word(2) & 255, 64U);
  return length == 0 ? 0 : widen({o.type.kind, length}, o.a >> std::min(start, 64U));
}

Wide insert_field(const Operands& o) {
  const unsigned start = o.word(2) & 255;
  if (start >= o.type.bits) return o.b;
  const Bits mask = low_bits(~Bits{0}, o.word(3) & 255) << start;
  return (o.b & ~mask) | (o.unsigned_a() << start & mask);
}

Wide look_up_logic(const Operands& o) {
  Wide result = 0;
  for (unsigned row = 0; row < 8; ++row)
    if (o.word(3) >> row & 1)
      result |= (row & 4 ? o.a : ~o.a) & (row & 2 ? o.b : ~o.b) & (row & 1 ? o.c : ~o.c);
  return result;
}

Bits joined_words(const Operands& o) { return Bits{o.word(1)} << 32 | o.word(0); }

Wide funnel_shift(const Operands& o) {
  const unsigned amount = o.has(clamp) ? std::min(o.word(2), 32U) : o.word(2) % 32;
  return joined_words(o) >> (o.has(l) ? 32 - amount : amount);
}

Wide permute_bytes(const Operands& o) {
  Bits result = 0;
  for (unsigned place = 0; place < 4; ++place) {
    const unsigned selector = o.word(2) >> 4 * place;
    const Bits byte = joined_words(o) >> 8 * (selector & 7) & 255;
    result |= (selector & 8 ? byte / 128 * 255 : byte) << 8 * place;
  }
  return result;
}

Wide element_of(const Operands& o, unsigned input, unsigned type, unsigned bits, unsigned index) {
  return widen({o.instruction.types[type].kind, bits}, o.word(input) >> bits * index);
}

Wide dot_product(const Operands& o, unsigned count) {
  Wide result = o.c;
  for (unsigned index = 0; index < count; ++index)
    result += element_of(o, 0, 0, 32 / count, index) *
              element_of(o, 1, 1, 8, index + (o.has(hi) ? 2 : 0));
  return result;
}

Wide distance(Wide x, Wide y) { return x < y ? y - x : x - y; }

void move(const Instruction& instruction, Values& values) {
  const unsigned bits = instruction.types[0].bits * instruction.types[0].count;
  const unsigned input_bits = bits / instruction.inputs.size(),
                 result_bits = bits / instruction.results.size();
  Bits whole = 0;
  for (unsigned index = 0; index < instruction.inputs.size(); ++index)
    whole |= low_bits(values.in[index], input_bits) << index * input_bits;
  for (unsigned index = 0; index < instruction.results.size(); ++index)
    values.out[index] = low_bits(whole >> index * result_bits, result_bits);
}

std::partial_ordering order_of(const Instruction& instruction, Bits x, Bits y) {
  const Type type = instruction.types.back();
  return type.is_float() ? compare_floats(instruction, x, y) : widen(type, x) <=> widen(type, y);
}

bool relation_holds(const Instruction& instruction, std::partial_ordering order) {
  const auto names = [&](std::initializer_list<Modifier> relations) {
    return std::ranges::any_of(relations, [&](Modifier one) { return instruction.has(one); });
  };
  if (order < 0) return names({lt, le, ne, lo, ls, ltu, leu, neu, num});
  if (order > 0) return names({gt, ge, ne, hi, hs, gtu, geu, neu, num});
  if (order == 0) return names({eq, le, ge, ls, hs, equ, leu, geu, num});
  return names({equ, neu, ltu, leu, gtu, geu, Modifier::nan});
}

bool holds(const Instruction& instruction, const Values& values, unsigned element) {
  const unsigned shift = element * instruction.types.back().bits;
  return relation_holds(instruction,
                        order_of(instruction, values.in[0] >> shift, values.in[1] >> shift));
}

/// An instruction on two halves or four bytes, as the last character of its opcode says.
template <auto Operation>
void video(const Instruction& instruction, Values& values) {
  const unsigned count = instruction.name[instruction.name.find('.') - 1] - '0', bits = 32 / count;
  const auto input = [&](unsigned which, unsigned index) {
    const Type type{instruction.types[instruction.types.size() - 2 + which].kind, bits};
    return widen(type, values.in[which] >> bits * index);
  };
  const bool is_signed = instruction.types[0].is_signed();
  const Wide end = 1 << (bits - is_signed);
  values.out[0] = instruction.has(add) ? values.in[2] : 0;
  for (unsigned index = 0; index < count; ++index) {
    Wide element = Operation(instruction, input(0, index), input(1, index));
    if (instruction.has(sat)) element = std::clamp(element, is_signed ? -end : 0, end - 1);
    values.out[0] += instruction.has(add) ? Bits(element) : low_bits(element, bits) << bits * index;
  }
}

#define VIDEO(expression)                                                                          \
  video<[]([[maybe_unused]] const Instruction& instruction, Wide x, Wide y) -> Wide {              \
    return expression;                                                                             \
  }>

bool with_third(const Instruction& instruction, const Values& values, bool truth) {
  const bool third = values.in[2] & 1;
  if (instruction.has(and_)) return truth && third;
  if (instruction.has(or_)) return truth || third;
  return instruction.has(xor_) ? truth != third : truth;
}

void set_predicates(const Instruction& instruction, Values& values) {
  const bool first = holds(instruction, values, 0);
  values.out[0] = with_third(instruction, values, first);
  values.out[1] =
      with_third(instruction, values,
                 instruction.types[0].count == 2 ? holds(instruction, values, 1) : !first);
}

void set_number(const Instruction& instruction, Values& values) {
  const Type to = instruction.types[0];
  const unsigned count = instruction.types[1].count, bits = to.bits * to.count / count;
  values.out[0] = 0;
  for (unsigned element = 0; element < count; ++element)
    if (with_third(instruction, values, holds(instruction, values, element)))
      values.out[0] |= (to.is_float() ? float_one(to) : low_bits(~Bits{0}, bits)) << element * bits;
}

} // namespace

Compute find_integer_operation(std::string_view opcode, const Instruction& instruction) {
  static const std::map<std::string_view, Compute> of_any_type{
      {"mov", move},
      {"setp", set_predicates},
      {"set", set_number},
      {"selp", [](const Instruction&,
                  Values& values) { values.out[0] = values.in[values.in[2] & 1 ? 0 : 1]; }},
      {"slct", [](const Instruction& slct, Values& values) {
         values.out[0] = values.in[order_of(slct, values.in[2], 0) >= 0 ? 0 : 1];
       }}};
  static const std::map<std::string_view, Compute> of_integers{
      {"add", OPERATION(sum(o, o.a, 1, o.b, false))},
      {"addc", OPERATION(sum(o, o.a, 1, o.b, true))},
      {"sub", OPERATION(sum(o, o.a, -1, o.b, false))},
      {"subc", OPERATION(sum(o, o.a, -1, o.b, true))},
      {"mul", on_integers<product>},
      {"mad", on_integers<multiply_add>},
      {"madc", OPERATION(sum(o, product(o), 1, o.c, true))},
      {"mul24", on_integers<product_of_24_bits>},
      {"mad24", OPERATION(product_of_24_bits(o) + o.c)},
      {"div", OPERATION(o.b == 0 ? -1 : o.a / o.b)},
      {"rem", OPERATION(o.b == 0 ? -1 : o.a % o.b)},
      {"abs", OPERATION(distance(o.a, 0))},
      {"neg", OPERATION(-o.a)},
      {"sad", OPERATION(distance(o.a, o.b) + o.c)},
      {"min", OPERATION(std::min(o.a, o.b))},
      {"max", OPERATION(std::max(o.a, o.b))},
      {"and", OPERATION(o.a & o.b)},
      {"or", OPERATION(o.a | o.b)},
      {"xor", OPERATION(o.a ^ o.b)},
      {"not", OPERATION(~o.a)},
      {"cnot", OPERATION(o.a == 0)},
      {"lop3", on_integers<look_up_logic>},
      {"shl", OPERATION(o.word(1) < o.type.bits ? o.unsigned_a() << o.word(1) : 0)},
      {"shr", OPERATION(o.a >> std::min(o.word(1), 64U))},
      {"shf", on_integers<funnel_shift>},
      {"popc", OPERATION(std::popcount(o.unsigned_a()))},
      {"clz", OPERATION(o.type.bits - std::bit_width(o.unsigned_a()))},
      {"brev", on_integers<reverse_bits>},
      {"bfind", on_integers<find_top_bit>},
      {"fns", on_integers<find_nth_set_bit>},
      {"bfe", on_integers<extract_field>},
      {"bfi", on_integers<insert_field>},
      {"prmt", on_integers<permute_bytes>},
      {"dp2a", OPERATION(dot_product(o, 2))},
      {"dp4a", OPERATION(dot_product(o, 4))},
  };
  static const std::map<std::string_view, Compute> of_video{
      {"vadd", VIDEO(x + y)},
      {"vsub", VIDEO(x - y)},
      {"vavrg", VIDEO((x + y + (x + y >= 0)) >> 1)},
      {"vabsdiff", VIDEO(distance(x, y))},
      {"vmin", VIDEO(std::min(x, y))},
      {"vmax", VIDEO(std::max(x, y))},
      {"vset", VIDEO(relation_holds(instruction, x <=> y))}};
  if (const auto found = of_video.find(opcode.substr(0, opcode.size() - 1));
      found != of_video.end() && (opcode.back() == '2' || opcode.back() == '4'))
    return found->second;
  if (const auto found = of_any_type.find(opcode); found != of_any_type.end()) return found->second;
  const auto found = of_integers.find(opcode);
  return found == of_integers.end() || instruction.types[0].is_float() ? nullptr : found->second;
}

} // namespace stand_in::ptx
