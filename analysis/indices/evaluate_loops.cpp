// Loop counters, the variables that follow them, and how often loops repeat.
#include "analysis/indices/evaluator.h"

#include "analysis/indices/loop_shapes.h"

namespace mekc::analysis {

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
    counters.insert(stage_of(*loop).value_or(counter(*loop).symbol));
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

  if (const std::optional<Value> stride = staged_stride(phi, loop)) return *stride;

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

/// A simple set that agrees with `repeats` within `entered`. isl cannot take a context of several
/// parts out again, so the loop's own tests are tried in that case.
isl::set Evaluator::repeats_given(const llvm::Loop& loop, const isl::set& repeats,
                                  const isl::set& entered) {
  if (entered.n_basic_set() < 2) return repeats.gist(entered);
  isl::set stays = sets_.everything();
  llvm::SmallVector<llvm::BasicBlock*> exiting;
  loop.getExitingBlocks(exiting);
  for (const llvm::BasicBlock* block : exiting) {
    const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
    if (!branch || kernel_.loops.getLoopFor(block) != &loop ||
        !kernel_.dominators.dominates(block, loop.getLoopLatch()))
      continue;
    const bool outcome = loop.contains(branch->getSuccessor(0));
    stays = stays.intersect(condition(*branch->getCondition(), outcome).set).coalesce();
    if (stays.n_basic_set() > max_disjuncts) return repeats.gist(entered);
  }
  return stays.intersect(entered).is_equal(repeats.intersect(entered)) ? stays
                                                                       : repeats.gist(entered);
}

/// An iteration runs if it is the first, or if the one before it went round again.
const Region& Evaluator::iterations(const llvm::Loop& loop) {
  if (const auto known = iterations_.find(&loop); known != iterations_.end()) return known->second;
  if (stage_of(loop)) return iterations_.emplace(&loop, unconstrained()).first->second;
  const Symbol count = counter(loop).symbol;
  const isl::set entered = reach(*loop.getHeader()).set;
  Region result = edge(*loop.getLoopLatch(), *loop.getHeader());

  const auto is_inner = [&](Symbol symbol) { return symbol != count && changes_in(symbol, loop); };
  isl::set repeats = repeats_given(loop, result.set, entered);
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
