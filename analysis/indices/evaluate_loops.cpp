// Loop counters, the variables that follow them, and how often loops repeat.
#include "analysis/indices/evaluator.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/PatternMatch.h>
#include <mekong/launch_values.h>

#include <bit>

namespace mekc::analysis {
namespace {

/// The variables of a loop that its exits test.
llvm::SmallVector<const llvm::PHINode*> tested_variables(const llvm::Loop& loop) {
  llvm::SmallVector<llvm::BasicBlock*> exiting;
  loop.getExitingBlocks(exiting);
  llvm::SmallSetVector<const llvm::Value*, 16> slice;
  for (const llvm::BasicBlock* block : exiting) slice.insert(block->getTerminator());

  llvm::SmallVector<const llvm::PHINode*> variables;
  for (std::size_t next = 0; next < slice.size(); ++next) {
    const auto* instruction = llvm::dyn_cast<llvm::Instruction>(slice[next]);
    if (!instruction || !loop.contains(instruction) || instruction->mayReadFromMemory()) continue;
    const auto* phi = llvm::dyn_cast<llvm::PHINode>(instruction);
    if (phi && phi->getParent() == loop.getHeader())
      variables.push_back(phi);
    else
      slice.insert(instruction->value_op_begin(), instruction->value_op_end());
  }
  return variables;
}

/// What each iteration does to a variable that it multiplies or divides by a small constant.
struct Scaling {
  bool grows;
  Integer factor; ///< If it grows.
};

std::optional<Scaling> scaling_of(const llvm::PHINode& phi, const llvm::Loop& loop) {
  using namespace llvm::PatternMatch;
  const llvm::Value* next = phi.getIncomingValueForBlock(loop.getLoopLatch());
  const llvm::APInt* amount = nullptr;
  const auto self = m_Specific(&phi);
  const bool shifts_left = match(next, m_Shl(self, m_APInt(amount)));
  const bool grows = shifts_left || match(next, m_c_Mul(self, m_APInt(amount)));
  if (!grows &&
      !match(next, m_CombineOr(m_Shr(self, m_APInt(amount)), m_IDiv(self, m_APInt(amount)))))
    return std::nullopt;
  if (!phi.getType()->isIntegerTy() || amount->isZero() || amount->ugt(16)) return std::nullopt;
  const unsigned constant = amount->getZExtValue();
  return Scaling{grows, shifts_left ? two_to(constant) : constant};
}

} // namespace

bool Evaluator::changes_in(Symbol symbol, const llvm::Loop& loop) const {
  const SymbolInfo& info = symbols_[symbol];
  if (info.kind == SymbolKind::scaled) return changes_in(info.base, loop);
  if (info.kind == SymbolKind::quotient)
    return llvm::any_of(info.dividend.symbols(),
                        [&](Symbol part) { return changes_in(part, loop); });
  return info.loop && loop.contains(info.loop);
}

const Evaluator::Counter& Evaluator::counter(const llvm::Loop& loop) {
  if (const auto known = counters_.find(&loop); known != counters_.end()) return known->second;
  const auto plain = symbols_.add({.kind = SymbolKind::counter,
                                   .name = "iteration",
                                   .range = {0, Interval::infinity},
                                   .loop = &loop});
  Counter result{plain, {}};
  for (const llvm::PHINode* phi : tested_variables(loop)) {
    if (!phi->getType()->isIntOrPtrTy()) continue;
    const std::optional<Value> step = increment(*phi, loop, loop);
    if (!step || step->pieces.front().value.as_constant()) continue;
    SymbolInfo info = symbols_[plain];
    info.step = step->pieces.front().value.primitive();
    if (info.step.largest_coefficient() > two_to(16)) continue;
    result = {symbols_.add(info), step->facts};
    require(result.facts, {sets_.everything(), info.step}, {1, Interval::infinity}, *phi);
    oblige(result.facts, *loop.getLoopPreheader());
    break;
  }
  return counters_.emplace(&loop, std::move(result)).first->second;
}

std::set<Symbol> Evaluator::counters_around(const llvm::BasicBlock& block) {
  std::set<Symbol> counters;
  for (const llvm::Loop* loop = kernel_.loops.getLoopFor(&block); loop;
       loop = loop->getParentLoop())
    counters.insert(counter(*loop).symbol);
  return counters;
}

Value Evaluator::induction(const llvm::PHINode& phi, const llvm::Loop& loop) {
  if (!phi.getType()->isIntOrPtrTy()) return unknown(phi);
  if (const std::optional<Value> step = increment(phi, loop, loop))
    return progression(phi, loop, *step);
  std::optional<Value> range = guarded_induction(phi, loop);
  if (!range) range = uneven_induction(phi, loop);
  if (!range) range = copied_induction(phi, loop);
  return range ? *range : geometric_induction(phi, loop);
}

/// The variable's first value, and `step` for each iteration so far.
Value Evaluator::progression(const llvm::PHINode& phi, const llvm::Loop& loop, Value step) {
  const Counter& count = counter(loop);
  for (Piece& piece : step.pieces) piece.value = piece.value * count.symbol;
  step.facts.merge(count.facts);
  return add(value(*phi.getIncomingValueForBlock(loop.getLoopPreheader())), step, phi);
}

/// The strides of tree reductions and scans, which halve or double.
Value Evaluator::geometric_induction(const llvm::PHINode& phi, const llvm::Loop& loop) {
  const std::optional<Scaling> scaling = scaling_of(phi, loop);
  if (!scaling || distrusted_.contains(&phi)) return unknown(phi);

  const auto [grows, factor] = *scaling;
  const unsigned bits = bits_of(phi);
  const Interval natural{0, two_to(bits - 1) - 1};
  Value result =
      interpret(value(*phi.getIncomingValueForBlock(loop.getLoopPreheader())), bits, true, phi);
  const Symbol symbol =
      symbols_.add({.name = "stride", .range = natural, .loop = &loop, .origin = &phi});
  for (Piece& piece : result.pieces) {
    require(result.facts, piece, natural, phi);
    piece = {piece.where.intersect(grows ? sets_.at_most(piece.value, symbol)
                                         : sets_.between({}, symbol, piece.value)),
             symbol};
  }
  oblige(result.facts, *loop.getLoopPreheader());
  if (grows) {
    require(result.facts, {sets_.at_most({}, symbol), Polynomial(symbol) * factor}, natural, phi);
    oblige(result.facts, *loop.getLoopLatch());
  }
  return result;
}

isl::set Evaluator::likely_iterations(const llvm::Loop& loop) {
  const auto greatest = [&](const llvm::Value& subject) {
    Integer most = 0;
    for (const Piece& piece : value(subject).pieces)
      most = std::max(most, symbols_.range_of(piece.value).highest);
    return most;
  };
  const auto greatest_limit = [&] {
    Integer most = Interval::infinity;
    for (const llvm::BasicBlock* block : {loop.getHeader(), loop.getLoopLatch()})
      if (const auto* exit = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
          exit && loop.isLoopExiting(block))
        if (const auto* test = llvm::dyn_cast<llvm::ICmpInst>(exit->getCondition()))
          for (const llvm::Value* side : test->operand_values())
            if (side->getType()->isIntegerTy() && loop.isLoopInvariant(side))
              most = std::min(most, greatest(*side));
    return most;
  };
  for (const llvm::PHINode* phi : tested_variables(loop)) {
    const std::optional<Scaling> scaling = scaling_of(*phi, loop);
    if (!scaling) continue;
    const Integer stride = scaling->grows
                               ? greatest_limit() - 1
                               : greatest(*phi->getIncomingValueForBlock(loop.getLoopPreheader()));
    if (0 < stride && stride < two_to(mekong::LaunchValues::unknown_trip_count))
      return sets_.less(counter(loop).symbol, Integer(std::bit_width(unsigned(stride))));
  }
  return sets_.everything();
}

/// An iteration runs if it is the first, or if the one before it went round again.
const Region& Evaluator::iterations(const llvm::Loop& loop) {
  if (const auto known = iterations_.find(&loop); known != iterations_.end()) return known->second;
  const Symbol count = counter(loop).symbol;
  const isl::set entered = reach(*loop.getHeader()).set;
  Region result = edge(*loop.getLoopLatch(), *loop.getHeader());

  const auto is_inner = [&](Symbol symbol) { return symbol != count && changes_in(symbol, loop); };
  isl::set repeats = result.set.gist(entered);
  if (llvm::any_of(sets_.involved(repeats), is_inner)) {
    repeats = sets_.shadow(repeats, is_inner).coalesce();
    result.facts.exact = false;
  }
  const isl::set repeated = sets_.one_iteration_earlier(repeats, count);
  result.set = sets_.equal(count, {}).unite(repeated);

  // That is all there is to it only if a loop that has stopped would not start again.
  const isl::set later = entered.intersect(sets_.less({}, count));
  if (result.facts.exact && !repeats.intersect(later).is_subset(repeated)) {
    if (symbols_[count].step.as_constant())
      result.set = sets_.any_iteration_earlier(entered.subtract(repeats), count)
                       .complement()
                       .intersect(entered)
                       .coalesce();
    else
      result.facts.exact = false;
  }
  return iterations_.emplace(&loop, std::move(result)).first->second;
}

} // namespace mekc::analysis
