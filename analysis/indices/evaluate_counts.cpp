// How often loops are taken to repeat in counts of work. None of this is safe for footprints.
//
// A loop whose stride doubles or halves has few iterations, its stages, and isl cannot follow the
// stride through them. So the power that scales it is a launch value, which the count runs through.
// Guards such as `tid < stride` and `tid % (2 * stride) == 0` are then affine in each stage.
#include "analysis/indices/evaluator.h"

#include "analysis/indices/loop_shapes.h"

#include <llvm/IR/PatternMatch.h>
#include <mekong/launch_values.h>

#include <bit>

namespace mekc::analysis {
namespace {

using llvm::ICmpInst;

/// Each level multiplies what a count costs at launch.
constexpr unsigned max_staged_depth = 2;
constexpr Integer max_power = two_to(60);
/// A loop that may stop earlier is not meant to reach a limit such as `INT_MAX`.
constexpr Integer no_real_limit = two_to(31) - 1;

const llvm::Value& start_of(const llvm::PHINode& phi, const llvm::Loop& loop) {
  return *phi.getIncomingValueForBlock(loop.getLoopPreheader());
}

const llvm::Value* unwidened(const llvm::Value* value) {
  return llvm::isa<llvm::SExtInst, llvm::ZExtInst>(value)
             ? llvm::cast<llvm::Instruction>(value)->getOperand(0)
             : value;
}

/// The constant `first` of a test of `first << k`, where `k` counts from zero.
const llvm::Value* shifted_by_counter(const ExitTest& test, const llvm::PHINode& phi,
                                      const llvm::Loop& loop) {
  using namespace llvm::PatternMatch;
  const llvm::Value* first = nullptr;
  const bool matches =
      match(unwidened(test.variable), m_Shl(m_Value(first), m_Specific(&phi))) &&
      llvm::isa<llvm::ConstantInt>(first) && match(&start_of(phi, loop), m_Zero()) &&
      match(phi.getIncomingValueForBlock(loop.getLoopLatch()), m_Add(m_Specific(&phi), m_One()));
  return matches ? first : nullptr;
}

/// The `"minimum"` or `"maximum"`, as a launch value only if their ranges do not decide it.
Polynomial extremum(Symbols& symbols, const char* operation, const Polynomial& a,
                    const Polynomial& b) {
  const Interval gap = symbols.range_of(a - b);
  if (gap.lowest < 0 && gap.highest > 0) return symbols.launch_value(operation, {a, b}, {});
  return (gap.lowest >= 0) == (llvm::StringRef(operation) == "maximum") ? a : b;
}

Polynomial floor_of(Symbols& symbols, const Polynomial& a, const Polynomial& b) {
  return b == Integer(1) ? a : symbols.launch_value("floor_quotient", {a, b}, {});
}

} // namespace

/// A stride or its limit. A constant such as `1U << 31` is not meant to be negative.
Value Evaluator::as_stride(const llvm::Value& subject) {
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(&subject);
  return constant && bits_of(subject) <= 64 ? exactly(Integer(constant->getZExtValue()))
                                            : value(subject);
}

/// The least and the greatest value over the threads of a partition.
std::optional<std::pair<Polynomial, Polynomial>> Evaluator::ends_of(const Value& subject) {
  std::optional<std::pair<Polynomial, Polynomial>> all;
  for (const Piece& piece : subject.pieces) {
    auto ends = symbols_.partition_bounds(piece.value);
    if (!ends) return std::nullopt;
    if (all)
      ends = {extremum(symbols_, "minimum", all->first, ends->first),
              extremum(symbols_, "maximum", all->second, ends->second)};
    all = std::move(ends);
  }
  return all;
}

/// By how much the stride may have been scaled in an iteration that runs.
std::optional<Polynomial> Evaluator::greatest_power(const llvm::Value& first, bool grows,
                                                    const ExitTest* test) {
  const auto start = ends_of(as_stride(first));
  auto limit = test ? ends_of(as_stride(*test->limit)) : std::nullopt;
  // A bit that moves up until it drops out.
  if (grows && limit && limit->second.is_zero() && test->predicate == ICmpInst::ICMP_NE)
    limit->second = two_to(std::min(bits_of(first), 64U));
  if (!start || (grows && !limit)) return std::nullopt;
  const Integer one = 1;
  const Integer margin = test && ICmpInst::isNonStrictPredicate(test->predicate) ? 0 : 1;
  if (grows)
    return floor_of(symbols_, limit->second - margin,
                    extremum(symbols_, "maximum", start->first, one));
  return floor_of(symbols_, start->second,
                  limit ? extremum(symbols_, "maximum", limit->first + margin, one) : one);
}

std::optional<Evaluator::Stages> Evaluator::find_stages(const llvm::Loop& loop) {
  const auto stages = [&](Integer factor, const Polynomial& most) {
    // The depth keeps a loop's power apart from those of the loops around it.
    const std::vector<Polynomial> operands{factor, extremum(symbols_, "minimum", most, max_power),
                                           Integer(loop.getLoopDepth())};
    return Stages{symbols_.launch_value("each_power", operands, {1, max_power}), factor};
  };
  const llvm::SmallVector<const llvm::PHINode*> variables = tested_variables(loop);
  const std::vector<ExitTest> tests = exit_tests(loop, kernel_.dominators);
  for (const llvm::PHINode* phi : variables) {
    for (const ExitTest& test : tests)
      if (const llvm::Value* first = shifted_by_counter(test, *phi, loop))
        if (const auto most = greatest_power(*first, true, &test)) return stages(2, *most);
    // The limit of a counter says more than that of a stride beside it.
    if (phi->getType()->isIntOrPtrTy() && increment(*phi, loop, loop)) return std::nullopt;
  }

  for (const llvm::PHINode* phi : variables) {
    const std::optional<Scaling> scaling = scaling_of(*phi, loop);
    if (!scaling || scaling->factor < 2) continue;
    const llvm::Value* next = phi->getIncomingValueForBlock(loop.getLoopLatch());
    const auto found = llvm::find_if(tests, [&](const ExitTest& test) {
      const auto order =
          scaling->grows ? test.predicate : ICmpInst::getSwappedPredicate(test.predicate);
      return (unwidened(test.variable) == phi || unwidened(test.variable) == next) &&
             (ICmpInst::isLT(order) || ICmpInst::isLE(order) || order == ICmpInst::ICMP_NE);
    });
    const ExitTest* test = found == tests.end() ? nullptr : &*found;
    std::optional<Polynomial> most = greatest_power(start_of(*phi, loop), scaling->grows, test);
    if (!most) continue;
    // A test at the end lets the first iteration run, and one more if it sees the old stride.
    if (test && test->block == loop.getLoopLatch())
      most = extremum(symbols_, "maximum",
                      *most * (unwidened(test->variable) == phi ? scaling->factor : 1), Integer(1));
    return stages(scaling->factor, *most);
  }

  if (!bisects(loop, variables)) return std::nullopt;
  const auto one = ends_of(value(start_of(*variables.front(), loop))),
             other = ends_of(value(start_of(*variables.back(), loop)));
  if (!one || !other) return std::nullopt;
  return stages(2, variables.size() == 1 ? one->second
                                         : extremum(symbols_, "maximum", one->second - other->first,
                                                    other->second - one->first));
}

std::optional<Symbol> Evaluator::stage_of(const llvm::Loop& loop) {
  if (detail_ != Detail::typical) return std::nullopt;
  if (!stages_.contains(&loop)) {
    unsigned depth = 1;
    for (const llvm::Loop* around = loop.getParentLoop(); around; around = around->getParentLoop())
      depth += stage_of(*around).has_value();
    stages_.emplace(&loop, depth <= max_staged_depth ? find_stages(loop) : std::nullopt);
  }
  const std::optional<Stages>& stages = stages_.at(&loop);
  return stages ? std::optional(stages->power) : std::nullopt;
}

const llvm::Loop* Evaluator::stages_left(const llvm::BasicBlock& from, const llvm::BasicBlock& to) {
  const llvm::Loop* outermost = nullptr;
  for (const llvm::Loop* loop = kernel_.loops.getLoopFor(&from); loop && !loop->contains(&to);
       loop = loop->getParentLoop())
    if (stage_of(*loop)) outermost = loop;
  return outermost;
}

std::optional<Value> Evaluator::staged_stride(const llvm::PHINode& phi, const llvm::Loop& loop) {
  if (!stage_of(loop)) return std::nullopt;
  const auto [power, factor] = *stages_.at(&loop);
  const Scaling scaling = *scaling_of(phi, loop);
  if (scaling.factor != factor) return std::nullopt;
  Value stride = as_stride(start_of(phi, loop));
  for (Piece& piece : stride.pieces)
    if (scaling.grows)
      piece.value = piece.value * power;
    else if (const Interval range = symbols_.range_of(piece.value);
             symbols_.is_uniform(piece.value))
      piece.value = symbols_.launch_value(
          "floor_quotient", {piece.value, power},
          {std::min<Integer>(range.lowest, 0), std::max<Integer>(range.highest, 0)});
    else
      piece = floor_quotient(piece, power);
  return stride;
}

/// Without stages, a stride that halves or doubles takes each power of two at most once.
isl::set Evaluator::likely_strides(const llvm::Loop& loop) {
  const auto greatest = [&](const llvm::Value& subject) {
    Integer most = 0;
    for (const Piece& piece : value(subject).pieces)
      most = std::max(most, symbols_.range_of(piece.value).highest);
    return most;
  };
  Integer limit = Interval::infinity;
  for (const ExitTest& test : exit_tests(loop, kernel_.dominators))
    if (!ICmpInst::isGT(test.predicate) && !ICmpInst::isGE(test.predicate))
      if (const Integer most = greatest(*test.limit); most > 1) limit = std::min(limit, most);
  for (const llvm::PHINode* phi : tested_variables(loop)) {
    const std::optional<Scaling> scaling = scaling_of(*phi, loop);
    if (!scaling) continue;
    const Integer stride = scaling->grows ? limit - 1 : greatest(start_of(*phi, loop));
    if (0 < stride && stride < two_to(mekong::LaunchValues::unknown_trip_count))
      return sets_.less(counter(loop).symbol, Integer(std::bit_width(unsigned(stride))));
  }
  return sets_.everything();
}

isl::set Evaluator::likely_iterations(const llvm::Loop& loop) {
  if (stage_of(loop)) return sets_.everything();
  const Symbol count = counter(loop).symbol;
  isl::set likely = likely_strides(loop);
  const bool is_exact = iterations(loop).facts.exact;
  const auto guessed = [&] {
    return sets_.less(count, Integer(mekong::LaunchValues::unknown_trip_count));
  };
  for (const ExitTest& test : exit_tests(loop, kernel_.dominators)) {
    const Value &variable = value(*test.variable), &limit = value(*test.limit);
    if (variable.pieces.size() != 1 || limit.pieces.size() != 1) continue;
    const Polynomial gap = limit.pieces.front().value - variable.pieces.front().value;
    if (!gap.symbols().contains(count)) continue;
    if (symbols_.mentions(gap, SymbolKind::opaque)) {
      // That a length is stored in a byte or a short does not make it as long as those allow.
      const llvm::Value& length = *unwidened(test.limit);
      if (llvm::isa<llvm::LoadInst>(length) && bits_of(length) <= 16 &&
          symbols_.range_of(limit.pieces.front().value).highest >= two_to(7) - 1)
        likely = likely.intersect(guessed());
    } else if (!is_exact && limit.pieces.front().value.as_constant() >= no_real_limit) {
      likely = likely.intersect(guessed());
    } else if (!is_exact && test.predicate == ICmpInst::ICMP_NE) {
      // A counter that starts before its limit does not get past it.
      const Integer sign = symbols_.linear_form(gap).coefficients[count].content() < 0 ? 1 : -1;
      const Polynomial ahead = gap * sign;
      likely = likely.intersect(
          sets_.at_most({}, ahead).unite(sets_.less(ahead.substituted(count, {}), {})));
    }
  }
  return likely;
}

Polynomial Evaluator::thread_rank() const {
  Polynomial rank;
  for (const Axis& axis : llvm::reverse(symbols_.axes()))
    rank = rank * axis.block_size + axis.thread;
  return rank;
}

} // namespace mekc::analysis
