// Division, and the shifts and masks that stand for it.
//
// A quotient is a new variable `q`, and the remainder is the polynomial `e - d * q`. So
// `(e / d) * d + e % d` cancels to `e` by itself, and a periodic border is an exact set.
#include "analysis/indices/evaluator.h"

#include <llvm/Analysis/SimplifyQuery.h>
#include <llvm/Analysis/ValueTracking.h>

namespace mekc::analysis {
namespace {

using llvm::Instruction;

bool is_power_of_two(Integer value) { return value > 0 && (value & (value - 1)) == 0; }

/// Whether the kernel also applies one of these operations to the same dividend.
bool has_sibling(const Instruction& division, std::initializer_list<unsigned> opcodes) {
  const llvm::Value* dividend = division.getOperand(0);
  return llvm::isa<Instruction>(dividend) &&
         llvm::any_of(dividend->users(), [&](const llvm::User* user) {
           return llvm::is_contained(opcodes, llvm::Operator::getOpcode(user)) &&
                  user->getOperand(0) == dividend;
         });
}

bool has_quotient(const Instruction& remainder) {
  return has_sibling(remainder,
                     {Instruction::SDiv, Instruction::UDiv, Instruction::LShr, Instruction::AShr});
}

std::optional<Symbol> as_quotient(const Polynomial& value, const Symbols& symbols) {
  const std::set<Symbol> only = value.symbols();
  if (only.size() != 1 || value != *only.begin()) return std::nullopt;
  return symbols[*only.begin()].kind == SymbolKind::quotient ? std::optional(*only.begin())
                                                             : std::nullopt;
}

/// A launch value that is 0 if a signed number is negative for no thread of the partition, or
/// else 1.
std::optional<Polynomial> may_be_negative(const Polynomial& number, unsigned bits,
                                          Symbols& symbols) {
  Polynomial of_grid, rest;
  for (const auto& [monomial, coefficient] : number.terms()) {
    const bool follows_grid = llvm::all_of(monomial, [&](Symbol symbol) {
      return !symbols.is_variable(symbol) || symbols[symbol].is_grid_index();
    });
    (follows_grid ? of_grid : rest).add(monomial, coefficient);
  }
  const Interval type = Interval::of_type(bits, true), others = symbols.range_of(rest);
  if (!Interval::of_type(32, true).contains(others)) return std::nullopt;
  const auto [lowest, highest] = *symbols.partition_bounds(of_grid);
  const Polynomial excess = symbols.launch_value(
      "maximum", {Polynomial(-others.lowest) - lowest, highest + (others.highest - type.highest)},
      {});
  const Polynomial at_most_one = symbols.launch_value("minimum", {excess, Integer(1)}, {});
  return symbols.launch_value("maximum", {at_most_one, {}}, {0, 1}, "may_be_negative");
}

} // namespace

Value Evaluator::bounded_by(const llvm::Value& origin, const Polynomial& lowest,
                            const Polynomial& highest, bool is_tight) {
  const Symbol symbol =
      symbols_.add({.name = "bounded",
                    .range = {symbols_.range_of(lowest).lowest, symbols_.range_of(highest).highest},
                    .loop = loop_of(origin),
                    .origin = &origin,
                    .is_tight = is_tight});
  return {{{sets_.between(lowest, symbol, highest), symbol}}, {}};
}

/// Whether the remainder of this is better known than as "less than the divisor".
bool Evaluator::is_followable(const Value& dividend) {
  return !looks_like_hash(dividend) && llvm::none_of(dividend.pieces, [&](const Piece& piece) {
    return llvm::any_of(piece.value.symbols(),
                        [&](Symbol symbol) {
                          const SymbolInfo& info = symbols_[symbol];
                          return info.kind == SymbolKind::opaque && !info.shared_value &&
                                 !info.is_tight &&
                                 !Interval::of_type(16, true).contains(info.range);
                        }) ||
           piece.value.largest_coefficient() > two_to(32);
  });
}

/// A thread's rank in a block of several dimensions is a sum of products, which isl cannot divide.
/// It takes every value up to the size of the block, so a variable with that range stands for it.
Value Evaluator::with_flat_thread(const Value& dividend, const llvm::Value& origin) {
  // A count needs no image of the quotient, and samples the products as they are.
  if (detail_ == Detail::typical) return dividend;
  Value result = dividend;
  for (Piece& piece : result.pieces) {
    const bool is_within_block = llvm::all_of(piece.value.symbols(), [&](Symbol symbol) {
      return llvm::any_of(symbols_.axes(), [&](const Axis& axis) {
        return symbol == axis.thread || symbol == axis.block_size;
      });
    });
    if (!is_within_block || symbols_.sources_of(piece.value).size() < 2 ||
        !sets_.affine(piece.value).has_scaled_variables)
      continue;
    const auto [lowest, highest] = *symbols_.partition_bounds(piece.value);
    Interval range = symbols_.range_of(piece.value);
    Polynomial threads = Integer(1);
    for (const Axis& axis : symbols_.axes()) threads = threads * axis.block_size;
    if (lowest.is_zero() && threads.divided_by(highest + Integer(1)))
      range.highest = symbols_[symbols_.axes()[0].thread].range.highest;
    const auto [flat, is_new] = flat_threads_.try_emplace(piece.value);
    if (is_new)
      flat->second = symbols_.add(
          {.name = "flat_thread", .range = range, .origin = &origin, .is_tight = true});
    piece = {piece.where.intersect(sets_.between(lowest, flat->second, highest)), flat->second};
  }
  return result;
}

/// `i % (h * w) / w` is `i / w - h * (i / (h * w))`, so all digits rest on quotients of `i`.
std::optional<Piece> Evaluator::quotient_of_digits(const Piece& dividend,
                                                   const Polynomial& divisor) {
  for (const auto& [high, coefficient] : symbols_.linear_form(dividend.value).coefficients) {
    const std::optional<Polynomial> multiple = coefficient.divided_by(divisor);
    if (symbols_[high].kind != SymbolKind::quotient || !multiple) continue;
    const Polynomial number = symbols_[high].dividend, low = dividend.value - coefficient * high;
    const std::optional<Symbol> finer = as_quotient(low, symbols_);
    if (low != number && !(finer && symbols_[*finer].dividend == number)) continue;
    Piece result = floor_quotient({dividend.where, low}, divisor);
    const std::optional<Symbol> own = as_quotient(result.value, symbols_);
    if (!own) return std::nullopt;
    const auto ratio = symbols_[high].divisor.divided_by(symbols_[*own].divisor);
    if (ratio && *own != high)
      result.where = result.where.intersect(sets_.is_quotient(high, *own, *ratio));
    result.value = result.value + *multiple * high;
    return result;
  }
  return std::nullopt;
}

Piece Evaluator::floor_quotient(const Piece& dividend, const Polynomial& divisor) {
  Polynomial top = dividend.value, bottom = divisor;
  if (const std::optional<Polynomial> whole = top.divided_by(bottom))
    return {dividend.where, *whole};
  if (const std::optional<Piece> digit = quotient_of_digits(dividend, divisor)) return *digit;
  // `(i / nx) / ny` is `i / (nx * ny)`.
  if (const std::optional<Symbol> inner = as_quotient(top, symbols_)) {
    bottom = bottom * symbols_[*inner].divisor;
    top = symbols_[*inner].dividend;
  }

  std::optional<Symbol> quotient = symbols_.find_quotient(top, bottom);
  if (!quotient) {
    const Interval range = symbols_.range_of(top);
    SymbolInfo info{
        .kind = SymbolKind::quotient,
        .name = "quotient",
        .range = {std::min<Integer>(range.lowest, 0), std::max<Integer>(range.highest, 0)},
        .step = (sets_.affine(top).multiplier * bottom).primitive(),
        .dividend = top,
        .divisor = bottom};
    for (const Symbol symbol : top.symbols())
      if (const llvm::Loop* loop = symbols_[symbol].loop;
          loop && (!info.loop || loop->getLoopDepth() > info.loop->getLoopDepth()))
        info.loop = loop;
    quotient = symbols_.add(std::move(info));
  }
  return {dividend.where.intersect(sets_.is_quotient(*quotient, top, bottom))
              .intersect(sets_.is_quotient(*quotient, dividend.value, divisor)),
          *quotient};
}

std::optional<Value> Evaluator::fold_uniform(const Instruction& instruction, const char* operation,
                                             bool is_signed) {
  const unsigned bits = bits_of(instruction);
  const Interval type = Interval::of_type(bits, is_signed);
  const Value &a = value(*instruction.getOperand(0)), &b = value(*instruction.getOperand(1));
  Facts extra;
  const auto is_fixed = [&](const Piece& piece) {
    return as_uniform(piece.value, extra, instruction).has_value();
  };
  if (!llvm::all_of(a.pieces, is_fixed) || !llvm::all_of(b.pieces, is_fixed)) return std::nullopt;

  const auto true_value = [&](const Piece& piece) -> Polynomial {
    Polynomial number = as_uniform(piece.value, extra, instruction)->wrapped(bits);
    if (type.contains(symbols_.range_of(number))) return number;
    return symbols_.launch_value(is_signed ? "as_signed" : "as_unsigned", {Integer(bits), number},
                                 type);
  };
  Value result = combine(a, b, instruction, [&](const Piece& left, const Piece& right) {
    const Polynomial x = true_value(left);
    Polynomial y = true_value(right);
    if (instruction.isShift()) y = symbols_.launch_value("power_of_two", {y}, {0, two_to(63)});
    Interval range = type;
    if (symbols_.range_of(x).lowest >= 0 && symbols_.range_of(y).lowest >= 0) range.lowest = 0;
    return std::vector<Piece>{
        {sets_.everything(), symbols_.launch_value(operation, {x, y}, range)}};
  });
  result.facts.merge(extra);
  return result;
}

/// `blockIdx.x * n / gridDim.x` and `y * height / rows` grow with their index, so their range is
/// known from its ends.
std::optional<Value> Evaluator::proportion(const Value& dividend, const Polynomial& divisor,
                                           const llvm::Value& origin) {
  if (dividend.pieces.size() != 1) return std::nullopt;
  const Piece& piece = dividend.pieces.front();
  const auto ends = symbols_.partition_bounds(piece.value);
  if (!ends || symbols_.linear_form(piece.value).coefficients.size() != 1 ||
      piece.value.divided_by(divisor))
    return std::nullopt;
  Value result =
      bounded_by(origin, symbols_.launch_value("quotient", {ends->first, divisor}, {}),
                 symbols_.launch_value("quotient", {ends->second, divisor}, {}), /*is_tight=*/true);
  result.facts = dividend.facts;
  return result;
}

Value Evaluator::divide(const Instruction& instruction, bool is_signed, bool wants_remainder) {
  if (auto folded =
          fold_uniform(instruction, wants_remainder ? "remainder" : "quotient", is_signed))
    return *folded;

  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(instruction.getOperand(1));
  if (wants_remainder && !is_signed && constant && constant->getValue().isPowerOf2())
    return mask(value(*instruction.getOperand(0)), Integer(constant->getZExtValue() - 1),
                instruction);

  const Value divisor = operand(instruction, 1, is_signed);
  Facts facts = divisor.facts;
  const auto give_up = [&] {
    return Value{unknown(instruction).pieces,
                 {.reads_data = facts.reads_data, .reads_setting = facts.reads_setting}};
  };
  if (divisor.pieces.size() != 1) return give_up();
  const std::optional<Polynomial> d = as_uniform(divisor.pieces.front().value, facts, instruction);
  if (!d || d->content() <= 0 || d->largest_coefficient() > two_to(32)) return give_up();
  require(facts, {sets_.everything(), *d}, {1, Interval::infinity}, instruction);

  const Value raw = with_flat_thread(value(*instruction.getOperand(0)), instruction);
  const bool is_product = llvm::any_of(raw.pieces, [&](const Piece& piece) {
    const bool is_sampled = detail_ == Detail::typical &&
                            llvm::all_of(symbols_.sources_of(piece.value), [&](Symbol source) {
                              return symbols_[source].kind == SymbolKind::thread ||
                                     symbols_[source].kind == SymbolKind::quotient;
                            });
    return !is_sampled && sets_.affine(piece.value).has_scaled_variables;
  });
  if (wants_remainder && (!is_followable(raw) || distrusted_.contains(&instruction) ||
                          (is_product && !has_quotient(instruction)))) {
    facts.reads_setting |= raw.facts.reads_setting;
    const Polynomial last = *d - Integer(1);
    Polynomial lowest = is_signed ? Polynomial() - last : Polynomial();
    // A remainder has the sign of its dividend.
    if (is_signed && is_product && raw.pieces.size() == 1 && is_followable(raw) &&
        !raw.facts.reads_data && !distrusted_.contains(&instruction))
      if (const auto sign =
              may_be_negative(raw.pieces.front().value, bits_of(instruction), symbols_)) {
        lowest = lowest * *sign;
        facts.merge(raw.facts);
      }
    return {bounded_by(instruction, lowest, last).pieces, facts};
  }
  if (looks_like_hash(raw)) return give_up();

  // Division rounds towards zero, so negative dividends are divided as their opposites.
  Value dividend = interpret(raw, bits_of(instruction), is_signed, instruction);
  dividend.facts.merge(facts);
  if (is_product && !wants_remainder &&
      !has_sibling(instruction, {Instruction::SRem, Instruction::URem}))
    if (const std::optional<Value> range = proportion(dividend, *d, instruction)) return *range;
  Value result{{}, dividend.facts};
  for (const Piece& piece : dividend.pieces)
    for (const Integer sign : {1, -1}) {
      const bool has_two_signs = is_signed && symbols_.range_of(piece.value).lowest < 0;
      if (sign < 0 && !has_two_signs) continue;
      Piece side{piece.where, piece.value * sign};
      if (has_two_signs)
        side.where = side.where.intersect(sets_.at_most(Integer(sign < 0), side.value))
                         .intersect(sets_.less({}, *d));
      Piece quotient = floor_quotient(side, *d);
      quotient.value = quotient.value * sign;
      if (wants_remainder) quotient.value = piece.value - *d * quotient.value;
      result.pieces.push_back(std::move(quotient));
    }
  prune(result, instruction);
  return result.pieces.size() > max_pieces_ ? give_up() : result;
}

Value Evaluator::shift(const Instruction& instruction) {
  const bool goes_left = instruction.getOpcode() == Instruction::Shl;
  const bool is_signed = instruction.getOpcode() == Instruction::AShr;
  const Value amount = operand(instruction, 1, false);
  if (amount.pieces.size() != 1) return unknown(instruction);
  Value factor{amount.pieces, amount.facts};
  const std::optional<Polynomial> places =
      as_uniform(amount.pieces.front().value, factor.facts, instruction);
  if (!places) return unknown(instruction);
  const std::optional<Integer> fixed = places->as_constant();
  if (fixed && *fixed >= bits_of(instruction)) return unknown(instruction);
  if (!fixed)
    require(factor.facts, {sets_.everything(), *places}, {0, bits_of(instruction) - 1},
            instruction);
  const Polynomial power = fixed
                               ? Polynomial(two_to(static_cast<unsigned>(*fixed)))
                               : symbols_.launch_value("power_of_two", {*places}, {0, two_to(63)});
  factor.pieces.front().value = power;
  if (goes_left) return multiply(value(*instruction.getOperand(0)), factor, instruction);

  if (auto folded = fold_uniform(instruction, "floor_quotient", is_signed)) return *folded;
  if (looks_like_hash(value(*instruction.getOperand(0))) ||
      power.largest_coefficient() > two_to(32))
    return unknown(instruction);
  const Value raw = with_flat_thread(value(*instruction.getOperand(0)), instruction);
  return combine(interpret(raw, bits_of(instruction), is_signed, instruction), factor, instruction,
                 [&](const Piece& dividend, const Piece&) {
                   return std::vector<Piece>{floor_quotient(dividend, power)};
                 });
}

/// `subject & bits`. A power of two divides 2^width, so it does not matter whether `subject`
/// wrapped.
Value Evaluator::mask(const Value& subject, const Polynomial& bits,
                      const Instruction& instruction) {
  const std::optional<Integer> constant = bits.as_constant();
  const bool keeps_high_bits = constant && *constant < 0;
  const Polynomial modulus = keeps_high_bits ? Polynomial(-*constant) : bits + Integer(1);
  const auto some_bits = [&] {
    if (constant) return unknown(instruction);
    const unsigned width = bits_of(instruction);
    return bounded_by(instruction, {},
                      symbols_.launch_value("as_unsigned", {Integer(width), bits},
                                            Interval::of_type(width, false)));
  };
  if (!is_followable(subject) || modulus.content() <= 0 ||
      modulus.largest_coefficient() > two_to(30) ||
      (constant && !is_power_of_two(*modulus.as_constant())))
    return {some_bits().pieces, {.reads_setting = subject.facts.reads_setting}};

  // Whether a launch value is a mask of low bits is only known at launch.
  const auto is_mask = [&](Integer answer) {
    return sets_.equal(symbols_.launch_value("is_power_of_two", {modulus}, {0, 1}), answer);
  };
  Value result{{}, subject.facts};
  for (const Piece& piece : with_flat_thread(subject, instruction).pieces) {
    if (constant && Interval{0, *constant}.contains(symbols_.range_of(piece.value))) {
      result.pieces.push_back(piece);
      continue;
    }
    Piece part = floor_quotient(piece, modulus);
    part.value = keeps_high_bits ? modulus * part.value : piece.value - modulus * part.value;
    if (!constant) part.where = part.where.intersect(is_mask(1));
    result.pieces.push_back(std::move(part));
  }
  if (!constant) {
    result.pieces.push_back(some_bits().pieces.front());
    result.pieces.back().where = result.pieces.back().where.intersect(is_mask(0));
  }
  return result;
}

Value Evaluator::bitwise(const Instruction& instruction) {
  const unsigned opcode = instruction.getOpcode(), bits = bits_of(instruction);
  const Value *varying = &value(*instruction.getOperand(0)),
              *fixed = &value(*instruction.getOperand(1));
  const auto is_fixed = [&](const Value* side) {
    return side->pieces.size() == 1 && symbols_.is_uniform(side->pieces.front().value);
  };
  if (!is_fixed(fixed)) std::swap(varying, fixed);
  if (opcode == Instruction::Xor && is_fixed(fixed) &&
      fixed->pieces.front().value.wrapped(bits) == Integer(-1))
    return add(*fixed, *varying, instruction, -1);

  const char* operation = opcode == Instruction::And  ? "bit_and"
                          : opcode == Instruction::Or ? "bit_or"
                                                      : "bit_xor";
  if (auto folded = fold_uniform(instruction, operation, true)) return *folded;
  const llvm::SimplifyQuery query(instruction.getDataLayout(), nullptr, nullptr, nullptr, nullptr,
                                  /*UseInstrInfo=*/false);
  if (opcode != Instruction::And &&
      llvm::haveNoCommonBitsSet(instruction.getOperand(0), instruction.getOperand(1), query))
    return add(*varying, *fixed, instruction);
  if (!is_fixed(fixed)) return unknown(instruction);

  const Polynomial pattern = fixed->pieces.front().value.wrapped(bits);
  if (opcode == Instruction::And) {
    Value result = mask(*varying, pattern, instruction);
    if (!pattern.as_constant()) result.facts.merge(fixed->facts);
    return result;
  }
  // Setting or flipping some bits moves a number by no more than they are worth.
  if (!is_followable(*varying) || pattern.largest_coefficient() > two_to(24))
    return unknown(instruction);
  const Polynomial worth = symbols_.launch_value("as_unsigned", {Integer(bits), pattern},
                                                 Interval::of_type(bits, false));
  const Polynomial reach = pattern.as_constant() >= Integer(0) ? pattern : worth;
  Value change = bounded_by(instruction,
                            opcode == Instruction::Or ? Polynomial() : Polynomial() - reach, reach);
  change.facts = fixed->facts;
  return add(*varying, change, instruction);
}

} // namespace mekc::analysis
