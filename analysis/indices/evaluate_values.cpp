// The arithmetic of piecewise polynomials, and what it has to assume.
#include "analysis/indices/evaluator.h"

#include "analysis/effects/effects.h"

#include <llvm/Analysis/SimplifyQuery.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Support/KnownBits.h>
#include <llvm/Support/SaveAndRestore.h>

namespace mekc::analysis {
namespace {

constexpr Integer max_coefficient = two_to(40);
/// Enough for four dimensions that each run from one argument to another, as Fortran's arrays do.
constexpr std::size_t max_terms = 200, max_degree = 6;
/// Enough for clamped borders in three dimensions, and in one.
constexpr unsigned most_pieces = 27, few_pieces = 3;

bool is_manageable(const Polynomial& value) {
  return value.terms().size() <= max_terms &&
         (value.is_zero() || value.terms().rbegin()->first.size() <= max_degree);
}

} // namespace

void Facts::merge(const Facts& other) {
  requirements.insert(other.requirements.begin(), other.requirements.end());
  obligations.insert(other.obligations.begin(), other.obligations.end());
  exact &= other.exact;
  reads_data |= other.reads_data;
  reads_setting |= other.reads_setting;
  may_wrap |= other.may_wrap;
}

unsigned bits_of(const llvm::Value& value) {
  return value.getType()->isIntegerTy() ? value.getType()->getIntegerBitWidth() : 64;
}

bool looks_like_hash(const Value& value) {
  return llvm::any_of(value.pieces, [](const Piece& piece) {
    return llvm::any_of(piece.value.terms(), [](const auto& term) {
      return !term.first.empty() && magnitude(term.second) > two_to(16) && term.second % 2 != 0;
    });
  });
}

Evaluator::Evaluator(KernelContext& kernel, Detail detail, bool use_data,
                     std::set<const llvm::Value*> distrusted)
    : kernel_(kernel), symbols_(kernel.symbols), sets_(kernel.constraints), detail_(detail),
      max_pieces_(detail == Detail::coarse ? few_pieces : most_pieces), use_data_(use_data),
      distrusted_(std::move(distrusted)) {}

Value Evaluator::address(const llvm::Value& pointer, const llvm::Value* length,
                         const llvm::BasicBlock& block) {
  Value result = value(pointer);
  if (length) {
    Value within = interpret(value(*length), bits_of(*length), false, *length);
    const Symbol byte = symbols_.add({.name = "byte", .loop = kernel_.loops.getLoopFor(&block)});
    for (Piece& piece : within.pieces)
      piece = {piece.where.intersect(sets_.between({}, byte, piece.value - Integer(1))), byte};
    result = add(result, within, pointer);
  }
  oblige(result.facts, block);
  return result;
}

const Value& Evaluator::value(const llvm::Value& subject) {
  if (const auto known = values_.find(&subject); known != values_.end()) return known->second;
  const llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  Value result = depth_ > max_depth ? unknown(subject) : compute(subject);
  return values_.emplace(&subject, std::move(result)).first->second;
}

Value Evaluator::exactly(Polynomial polynomial) const {
  return {{{sets_.everything(), std::move(polynomial)}}, {}};
}

const llvm::Loop* Evaluator::loop_of(const llvm::Value& subject) const {
  const auto* instruction = llvm::dyn_cast<llvm::Instruction>(&subject);
  return instruction ? kernel_.loops.getLoopFor(instruction->getParent()) : nullptr;
}

Value Evaluator::unknown(const llvm::Value& subject) {
  if (!subject.getType()->isIntegerTy()) return exactly({});
  const unsigned bits = bits_of(subject);
  if (bits > 64) return unknown(subject, Interval{});
  // Flags such as `nsw` are ignored, because real hash functions break their promise.
  const llvm::KnownBits known =
      llvm::computeKnownBits(&subject, kernel_.function.getDataLayout(), nullptr, nullptr, nullptr,
                             /*UseInstrInfo=*/false);
  if (known.isNonNegative() || (bits < 64 && looks_unsigned(subject)))
    return unknown(subject,
                   {known.getMinValue().getZExtValue(), known.getMaxValue().getZExtValue()});
  return unknown(subject, Interval::of_type(bits, true));
}

Value Evaluator::unknown(const llvm::Value& origin, Interval range) {
  const Symbol symbol =
      symbols_.add({.name = "unknown", .range = range, .loop = loop_of(origin), .origin = &origin});
  // The limits of a wide type say nothing useful, and would hide that there is no real bound.
  Value result = exactly(symbol);
  isl::set& where = result.pieces.front().where;
  if (magnitude(range.lowest) <= two_to(24)) where = sets_.at_most(range.lowest, symbol);
  if (magnitude(range.highest) <= two_to(24))
    where = where.intersect(sets_.at_most(symbol, range.highest));
  return result;
}

void Evaluator::prune(Value& value, const llvm::Value& subject) {
  if (value.pieces.size() < 2) return;
  const auto* instruction = llvm::dyn_cast<llvm::Instruction>(&subject);
  const Region context =
      instruction ? reach(*instruction->getParent()) : Region{sets_.everything(), {}};
  const std::size_t dropped = std::erase_if(value.pieces, [&](const Piece& piece) {
    return sets_.prune(piece.where, context.set).n_basic_set() == 0;
  });
  if (dropped > 0)
    value.facts.obligations.insert(context.facts.obligations.begin(),
                                   context.facts.obligations.end());
}

Value Evaluator::combine(const Value& a, const Value& b, const llvm::Value& subject,
                         Combine combine_pieces) {
  Value result{{}, a.facts};
  result.facts.merge(b.facts);
  for (const Piece& left : a.pieces)
    for (const Piece& right : b.pieces) {
      const isl::set both = left.where.intersect(right.where);
      for (Piece& piece : combine_pieces(left, right)) {
        piece.where = both.intersect(piece.where);
        piece.value = piece.value.wrapped(bits_of(subject));
        if (!is_manageable(piece.value)) return unknown(subject);
        result.pieces.push_back(std::move(piece));
      }
    }
  if (result.pieces.size() > std::max(a.pieces.size(), b.pieces.size())) prune(result, subject);
  return result.pieces.size() > max_pieces_ ? unknown(subject) : result;
}

Value Evaluator::add(const Value& a, const Value& b, const llvm::Value& subject, Integer sign) {
  return combine(a, b, subject, [&](const Piece& left, const Piece& right) {
    return std::vector<Piece>{{sets_.everything(), left.value + right.value * sign, left.buffer}};
  });
}

std::optional<Polynomial> Evaluator::as_uniform(const Polynomial& polynomial, Facts& facts,
                                                const llvm::Value& user) {
  const std::set<Symbol> symbols = polynomial.symbols();
  if (llvm::any_of(symbols, [&](Symbol symbol) {
        return symbols_.is_variable(symbol) && !symbols_[symbol].shared_value;
      }))
    return std::nullopt;
  Polynomial result = polynomial;
  for (const Symbol symbol : symbols) {
    const SymbolInfo& info = symbols_[symbol];
    if (!info.shared_value) continue;
    result = result.substituted(symbol, *info.shared_value);
    require(facts, {sets_.everything(), info.shared_spread}, {0, 0}, user);
  }
  return result;
}

Value Evaluator::multiply(const Value& a, const Value& b, const llvm::Value& subject) {
  Facts extra;
  Value result = combine(a, b, subject, [&](const Piece& left, const Piece& right) {
    const auto product = [&](const Polynomial& x, const Polynomial& y) {
      return std::vector<Piece>{{sets_.everything(), x * y}};
    };
    if (symbols_.is_uniform(left.value) || symbols_.is_uniform(right.value))
      return product(left.value, right.value);
    if (const auto factor = as_uniform(left.value, extra, subject))
      return product(*factor, right.value);
    if (const auto factor = as_uniform(right.value, extra, subject))
      return product(left.value, *factor);

    // Neither is fixed, so only intervals remain.
    const auto x = symbols_.partition_bounds(left.value),
               y = symbols_.partition_bounds(right.value);
    if (!x || !y || symbols_.range_of(left.value).lowest < 0 ||
        symbols_.range_of(right.value).lowest < 0 ||
        std::max(left.value.largest_coefficient(), right.value.largest_coefficient()) > two_to(16))
      return unknown(subject).pieces;
    const auto at_least_zero = [&](const Polynomial& bound) -> Polynomial {
      return symbols_.launch_value("maximum", {bound, {}}, {0, Interval::infinity});
    };
    return bounded_by(subject, at_least_zero(x->first) * at_least_zero(y->first),
                      at_least_zero(x->second) * at_least_zero(y->second))
        .pieces;
  });
  result.facts.merge(extra);
  return result;
}

Value Evaluator::extreme(const Value& a, const Value& b, const llvm::Value& subject,
                         bool greatest) {
  return combine(a, b, subject, [&](const Piece& left, const Piece& right) -> std::vector<Piece> {
    if (symbols_.is_uniform(left.value) && symbols_.is_uniform(right.value)) {
      const Interval x = symbols_.range_of(left.value), y = symbols_.range_of(right.value);
      const auto pick = [&](Integer p, Integer q) { return greatest == (p > q) ? p : q; };
      return {{sets_.everything(),
               symbols_.launch_value(greatest ? "maximum" : "minimum", {left.value, right.value},
                                     {pick(x.lowest, y.lowest), pick(x.highest, y.highest)})}};
    }
    // Such as `max(blockIdx.x * blockDim.x, 0)`. A piece for the tie would cost guards their room.
    const Interval lead = symbols_.range_of(left.value - right.value);
    if (lead.lowest >= 0 || lead.highest <= 0)
      return {{sets_.everything(), greatest == (lead.lowest >= 0) ? left.value : right.value}};
    return {{sets_.at_most(left.value, right.value), greatest ? right.value : left.value},
            {sets_.less(right.value, left.value), greatest ? left.value : right.value}};
  });
}

void Evaluator::require(Facts& facts, const Piece& piece, Interval range,
                        const llvm::Value& origin) {
  if (range.contains(symbols_.range_of(piece.value))) return;
  facts.requirements.insert(requirements_.size());
  requirements_.push_back({piece.value, range, piece.where, &origin});
}

void Evaluator::oblige(Facts& facts, const llvm::BasicBlock& block) const {
  for (const unsigned index : facts.requirements) {
    // A plain function of the thread overflows only at extreme sizes, whatever guards it. Checking
    // it once for all threads serves every use.
    const Requirement& entry = requirements_[index];
    const bool is_plain = llvm::all_of(entry.value.symbols(), [&](Symbol symbol) {
      return !symbols_.is_variable(symbol) || symbols_[symbol].is_grid_index();
    });
    const bool only_overflows = entry.range.lowest < -two_to(30) ||
                                (entry.range.highest > two_to(30) &&
                                 symbols_.range_of(entry.value).lowest >= entry.range.lowest);
    facts.obligations.insert({index, is_plain && only_overflows ? nullptr : &block});
  }
  facts.requirements.clear();
}

Value Evaluator::interpret(const Value& operand, unsigned bits, bool is_signed,
                           const llvm::Value& user) {
  const Interval type = Interval::of_type(bits, is_signed);
  const auto give_up = [&] {
    Value result = unknown(user, type);
    result.facts.reads_data = operand.facts.reads_data;
    result.facts.reads_setting = operand.facts.reads_setting;
    return result;
  };
  Value result{{}, operand.facts};
  for (Piece piece : operand.pieces) {
    piece.value = piece.value.wrapped(bits);
    const Interval range = symbols_.range_of(piece.value);
    if (!is_signed && range.lowest == range.highest && range.lowest < 0) {
      piece.value = piece.value + two_to(bits);
    } else if (!type.contains(range)) {
      if (bits <= 8 || distrusted_.contains(&user) ||
          piece.value.largest_coefficient() > max_coefficient)
        return give_up();
      // `x - 1 < n` on unsigned numbers is meant to wrap, so both sides are followed.
      const bool may_wrap = detail_ != Detail::typical && !is_signed && range.lowest < 0 &&
                            !symbols_.is_uniform(piece.value) &&
                            !sets_.affine(piece.value).has_scaled_variables;
      require(result.facts, piece, {may_wrap ? -two_to(bits) : type.lowest, type.highest}, user);
      if (may_wrap) {
        result.pieces.push_back(
            {piece.where.intersect(sets_.less(piece.value, {})), piece.value + two_to(bits)});
        piece.where = piece.where.intersect(sets_.at_most({}, piece.value));
      }
    }
    result.pieces.push_back(std::move(piece));
  }
  if (result.pieces.size() > operand.pieces.size()) prune(result, user);
  result.facts.may_wrap |= result.pieces.size() > operand.pieces.size();
  return result.pieces.size() > max_pieces_ ? give_up() : result;
}

Value Evaluator::operand(const llvm::User& user, unsigned index, bool is_signed) {
  const llvm::Value& subject = *user.getOperand(index);
  return interpret(value(subject), bits_of(subject), is_signed, user);
}

} // namespace mekc::analysis
