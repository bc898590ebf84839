// Which threads take which branches. A condition that is not understood holds everywhere.
#include "analysis/indices/evaluator.h"

#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/SaveAndRestore.h>

namespace mekc::analysis {
namespace {

using llvm::BasicBlock;
using llvm::CmpInst;

/// Whether every thread that leaves `from` comes to `to`, in the same iteration of `loop`.
bool always_arrives(const BasicBlock& from, const BasicBlock& to, const llvm::Loop* loop) {
  llvm::SmallPtrSet<const BasicBlock*, 16> seen{&to};
  llvm::SmallVector<const BasicBlock*> pending(llvm::successors(&from));
  while (!pending.empty()) {
    const BasicBlock* block = pending.pop_back_val();
    if (!seen.insert(block).second) continue;
    // A trap fails the whole launch, so what it leaves unwritten does not matter.
    if (llvm::isa<llvm::UnreachableInst>(block->getTerminator())) continue;
    if (llvm::isa<llvm::ReturnInst>(block->getTerminator()) ||
        (loop && (block == loop->getHeader() || !loop->contains(block))))
      return false;
    llvm::append_range(pending, llvm::successors(block));
  }
  return true;
}

/// Whether an integer is made of the outcomes of tests, as `(x < n) & (y < m)` is. It is 0 or 1.
bool is_truth_value(const llvm::Value& subject, unsigned depth = 0) {
  using namespace llvm::PatternMatch;
  constexpr unsigned longest_chain = 12;
  const llvm::Value *a = nullptr, *b = nullptr;
  if (match(&subject, m_ZExt(m_Value(a)))) return bits_of(*a) == 1;
  return depth < longest_chain &&
         (match(&subject, m_And(m_Value(a), m_Value(b))) ||
          match(&subject, m_Or(m_Value(a), m_Value(b)))) &&
         is_truth_value(*a, depth + 1) && is_truth_value(*b, depth + 1);
}

/// Nothing if that is too complex.
std::optional<Region> intersection(Region a, const Region& b) {
  const isl::set together = a.set.intersect(b.set).coalesce();
  if (together.n_basic_set() > max_disjuncts) return std::nullopt;
  a.set = together;
  a.facts.merge(b.facts);
  return a;
}

/// Keeps `a` alone if both together are too complex.
Region both(Region a, const Region& b) {
  if (const std::optional<Region> together = intersection(a, b)) return *together;
  a.facts.exact = false;
  return a;
}

Region either(Region a, const Region& b) {
  a.set = a.set.unite(b.set).coalesce();
  a.facts.merge(b.facts);
  return a;
}

} // namespace

Region Evaluator::unconstrained() const { return {sets_.everything(), {.exact = false}}; }

/// A `test` that is wider than a bit stands for its lowest, as does the byte that holds a `bool`.
Region Evaluator::condition(const llvm::Value& test, bool outcome) {
  if (const auto known = conditions_.find({&test, outcome}); known != conditions_.end())
    return known->second;
  const llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  Region result = depth_ > max_depth ? unconstrained() : compute_condition(test, outcome);
  if (result.set.n_basic_set() > max_disjuncts) result = unconstrained();
  return conditions_[{&test, outcome}] = result;
}

Region Evaluator::compute_condition(const llvm::Value& test, bool outcome) {
  using namespace llvm::PatternMatch;
  if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(&test))
    return {constant->getValue()[0] == outcome ? sets_.everything() : sets_.nothing(), {}};
  if (const auto* comparison = llvm::dyn_cast<llvm::ICmpInst>(&test))
    return compare(*comparison, outcome);

  if (const auto* comparison = llvm::dyn_cast<llvm::FCmpInst>(&test))
    return compare_floats(*comparison, outcome);

  const llvm::Value *a = nullptr, *b = nullptr, *c = nullptr;
  if (match(&test, m_Not(m_Value(a)))) return condition(*a, !outcome);
  if (match(&test, m_ZExt(m_Value(a)))) return condition(*a, outcome);
  const bool is_and = match(&test, m_LogicalAnd(m_Value(a), m_Value(b))) ||
                      match(&test, m_And(m_Value(a), m_Value(b)));
  if (is_and || match(&test, m_LogicalOr(m_Value(a), m_Value(b))) ||
      match(&test, m_Or(m_Value(a), m_Value(b))))
    return (is_and == outcome ? both : either)(condition(*a, outcome), condition(*b, outcome));
  if (match(&test, m_Select(m_Value(c), m_Value(a), m_Value(b))))
    return either(both(condition(*c, true), condition(*a, outcome)),
                  both(condition(*c, false), condition(*b, outcome)));

  if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(&test)) {
    if (kernel_.loops.isLoopHeader(phi->getParent())) return unconstrained();
    Region result{sets_.nothing(), {}};
    for (const llvm::Use& incoming : phi->incoming_values()) {
      const BasicBlock& from = *phi->getIncomingBlock(incoming);
      if (stages_left(from, *phi->getParent())) return unconstrained();
      Region path = both(edge(from, *phi->getParent()), condition(*incoming, outcome));
      oblige(path.facts, from);
      result = either(result, path);
    }
    return result;
  }

  // A `bool` that is an argument, or a byte that holds one.
  if (!llvm::isa<llvm::Argument, llvm::TruncInst>(test)) return unconstrained();
  const Value& flag = value(test);
  Region result{sets_.nothing(), flag.facts};
  for (const Piece& piece : flag.pieces) {
    // A flag that many tests set has no value, since it is clear in too many ways. Where it is set
    // may still be simple.
    if (!symbols_.is_uniform(piece.value))
      return match(&test, m_Trunc(m_Value(a))) ? condition(*a, outcome) : unconstrained();
    const Polynomial bit =
        Interval{0, 1}.contains(symbols_.range_of(piece.value))
            ? piece.value
            : symbols_.launch_value("bit_and", {piece.value, Integer(1)}, {0, 1});
    result.set = result.set.unite(piece.where.intersect(sets_.equal(bit, Integer(outcome))));
  }
  return result;
}

/// Whether `index` is the side of an unsigned number that has wrapped below zero, and `limit` a sum
/// of signed arguments. Then the index is the greater as long as both fit the signed type, which
/// is added to `facts`. Following the other outcome too would double the parts of every guard.
bool Evaluator::wraps_past(const Piece& index, const Piece& limit, const llvm::ICmpInst& comparison,
                           Facts& facts) {
  const unsigned bits = bits_of(*comparison.getOperand(0));
  const Integer half = two_to(bits - 1);
  if (bits != 32 || index.value.constant_term() < half || symbols_.is_uniform(index.value) ||
      !symbols_.is_uniform(limit.value) || symbols_.range_of(limit.value).lowest >= 0 ||
      limit.value.terms().rbegin()->first.size() != 1 || limit.value.largest_coefficient() > 1024)
    return false;
  require(facts, {index.where, index.value - 2 * half}, {-half, Interval::infinity}, comparison);
  require(facts, limit, {-Interval::infinity, half - 1}, comparison);
  return true;
}

Region Evaluator::compare(const llvm::ICmpInst& comparison, bool outcome) {
  const CmpInst::Predicate predicate =
      outcome ? comparison.getPredicate() : comparison.getInversePredicate();
  const llvm::Value &first = *comparison.getOperand(0), &second = *comparison.getOperand(1);
  const bool on_pointers = first.getType()->isPointerTy();
  if ((!on_pointers && !first.getType()->isIntegerTy()) || bits_of(first) > 64 ||
      bits_of(first) == 1)
    return unconstrained();

  if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(&second);
      constant && constant->isZero() && comparison.isEquality() && is_truth_value(first))
    return condition(first, predicate == CmpInst::ICMP_NE);
  if (llvm::isa<llvm::ConstantPointerNull>(second) && comparison.isEquality()) {
    const std::optional<unsigned> index = kernel_.pointers.buffer_at(first);
    if (!index || !kernel_.pointers.buffers()[*index].is_argument()) return unconstrained();
    const Buffer& buffer = kernel_.pointers.buffers()[*index];
    const Symbol is_null =
        symbols_.launch_value("is_null", {Integer(buffer.parameter), Integer(buffer.offset)},
                              {0, 1}, buffer.name + "_is_null");
    return {sets_.equal(is_null, Integer(predicate == CmpInst::ICMP_EQ)), {}};
  }
  if (looks_like_hash(value(first)) || looks_like_hash(value(second))) return unconstrained();

  const bool is_signed = on_pointers || !comparison.isUnsigned();
  const Value left = operand(comparison, 0, is_signed), right = operand(comparison, 1, is_signed);
  Region result{sets_.nothing(), left.facts};
  result.facts.merge(right.facts);
  bool on_index = false;
  for (const Piece& a : left.pieces)
    for (const Piece& b : right.pieces) {
      const auto apart = on_pointers ? pointer_distance(a, b) : a.value - b.value;
      if (!apart) return unconstrained();
      const Polynomial& difference = *apart;
      // Leaving one value out of a range is worth its cost only for the sentinel of a list.
      const std::set<Symbol> parts = difference.symbols();
      if (predicate == CmpInst::ICMP_NE && symbols_.mentions(difference, SymbolKind::opaque) &&
          !(parts.size() == 1 && symbols_[*parts.begin()].list_read))
        return unconstrained();
      on_index |= llvm::any_of(difference.symbols(), [&](Symbol symbol) {
        return symbols_.is_variable(symbol) && symbols_[symbol].kind != SymbolKind::opaque;
      });
      isl::set holds = sets_.nothing();
      const auto allows = [&](int x, int y) {
        return llvm::ICmpInst::compare(llvm::APInt(8, x), llvm::APInt(8, y), predicate);
      };
      if (!is_signed && wraps_past(a, b, comparison, result.facts)) {
        if (allows(1, 0)) holds = sets_.everything();
      } else if (!is_signed && wraps_past(b, a, comparison, result.facts)) {
        if (allows(0, 1)) holds = sets_.everything();
      } else {
        if (allows(0, 1)) holds = holds.unite(sets_.less(difference, Integer(allows(0, 0))));
        if (allows(1, 0)) holds = holds.unite(sets_.less({}, difference + Integer(allows(0, 0))));
        if (predicate == CmpInst::ICMP_EQ) holds = sets_.equal(difference, {});
      }
      result.set = result.set.unite(holds.intersect(a.where).intersect(b.where));
    }
  if (result.set.n_basic_set() > 1)
    result.set = sets_.prune(result.set, sets_.everything()).coalesce();
  // A test of data alone says nothing about which indices are used.
  result.facts.reads_setting &= on_index;
  return result;
}

/// If guards leave no room for the only limit of a loop, their hull is the smaller loss.
Region Evaluator::with_limit(Region guards, const Region& limit, const llvm::Loop& loop) {
  if (const std::optional<Region> together = intersection(guards, limit)) return *together;
  guards.facts.exact = false;
  const Symbol count = counter(loop).symbol;
  if (limit.set.n_basic_set() > max_disjuncts || !sets_.involved(limit.set).contains(count) ||
      !sets_.one_iteration_earlier(guards.set, count).is_subset(guards.set))
    return guards;
  guards.set = isl::manage(isl_set_remove_divs(guards.set.release())).unshifted_simple_hull();
  return both(guards, limit);
}

Region Evaluator::edge(const BasicBlock& from, const BasicBlock& to) {
  if (const llvm::Loop* left = stages_left(from, to))
    return both(unconstrained(), reach(*left->getLoopPreheader()));
  Region result = reach(from);
  const auto* branch = llvm::dyn_cast<llvm::BranchInst>(from.getTerminator());
  if (!branch) {
    result.facts.exact = false;
  } else if (branch->isConditional() && branch->getSuccessor(0) != branch->getSuccessor(1)) {
    Region taken = condition(*branch->getCondition(), branch->getSuccessor(0) == &to);
    oblige(taken.facts, from);
    const llvm::Loop* loop = kernel_.loops.getLoopFor(&from);
    result = loop && loop->isLoopExiting(&from) && loop->contains(&to)
                 ? with_limit(result, taken, *loop)
                 : both(result, taken);
  }
  // After a loop, its counter and variables stand for their values in its last iteration.
  for (const llvm::Loop* loop = kernel_.loops.getLoopFor(&from); loop && !loop->contains(&to);
       loop = loop->getParentLoop()) {
    result = both(result, iterations(*loop));
    result.facts.exact = false;
  }
  return result;
}

const Region& Evaluator::reach(const BasicBlock& block) {
  // Going down the dominator tree keeps the recursion shallow.
  llvm::SmallVector<const BasicBlock*> missing;
  for (const auto* node = kernel_.dominators.getNode(&block);
       node && !reaches_.contains(node->getBlock()); node = node->getIDom())
    missing.push_back(node->getBlock());
  const llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  for (const BasicBlock* next : llvm::reverse(missing))
    if (!reaches_.contains(next))
      reaches_.emplace(next, depth_ > max_depth ? unconstrained() : compute_reach(*next));
  return reaches_.at(&block);
}

Region Evaluator::compute_reach(const BasicBlock& block) {
  if (block.isEntryBlock()) return {sets_.everything(), {}};
  const llvm::Loop* loop = kernel_.loops.getLoopFor(&block);
  if (loop && loop->getHeader() == &block) {
    const Counter& count = counter(*loop);
    Region result = reach(*loop->getLoopPreheader());
    result.set = result.set.intersect(sets_.at_most({}, count.symbol))
                     .intersect(sets_.less({}, symbols_[count.symbol].step));
    result.facts.merge(count.facts);
    return result;
  }

  const BasicBlock* above = kernel_.dominators.getNode(&block)->getIDom()->getBlock();
  for (const llvm::Loop* left = kernel_.loops.getLoopFor(above); left && !left->contains(&block);
       left = left->getParentLoop())
    above = left->getLoopPreheader();
  if (always_arrives(*above, block, loop)) return reach(*above);
  const auto roughly = [&] {
    Region around = reach(*above);
    around.facts.exact = false;
    return around;
  };
  // The kernel's first guard and the tests of loops are what keeps indices within their arrays.
  const BasicBlock* before = block.getSinglePredecessor();
  const bool is_essential =
      before &&
      (before->isEntryBlock() || (loop && loop->contains(before) && loop->isLoopExiting(before)));
  if (detail_ == Detail::coarse && !is_essential) return roughly();

  Region result{sets_.nothing(), {}};
  for (const BasicBlock* from : llvm::predecessors(&block))
    result = either(result, edge(*from, block));
  result.set = sets_.project_out(result.set, [&](Symbol symbol) {
    const llvm::Loop* home = symbols_[symbol].loop;
    const bool is_past = home && !home->contains(&block);
    result.facts.exact &= !is_past;
    return is_past;
  });
  return result.set.n_basic_set() <= max_disjuncts ? result : roughly();
}

Region Evaluator::domain(const BasicBlock& block) {
  if (const auto known = domains_.find(&block); known != domains_.end()) return known->second;
  Region result = reach(block);
  for (const llvm::Loop* loop = kernel_.loops.getLoopFor(&block); loop;
       loop = loop->getParentLoop())
    result = with_limit(result, iterations(*loop), *loop);
  return domains_[&block] = result;
}

Value Evaluator::choose(const std::vector<std::pair<Region, Value>>& choices,
                        const llvm::Value& subject) {
  Value result;
  for (const auto& [region, choice] : choices) {
    result.facts.merge(region.facts);
    result.facts.merge(choice.facts);
    for (const Piece& piece : choice.pieces) {
      const isl::set where = piece.where.intersect(region.set);
      const auto same = llvm::find_if(result.pieces, [&](const Piece& other) {
        return other.value == piece.value && other.buffer == piece.buffer;
      });
      if (same == result.pieces.end())
        result.pieces.push_back({where, piece.value, piece.buffer});
      else
        same->where = same->where.unite(where).coalesce();
    }
  }
  prune(result, subject);
  const bool too_complex = llvm::any_of(
      result.pieces, [](const Piece& piece) { return piece.where.n_basic_set() > max_disjuncts; });
  return too_complex || result.pieces.size() > max_pieces_ ? unknown(subject) : result;
}

Value Evaluator::join(const llvm::PHINode& phi) {
  std::vector<std::pair<Region, Value>> choices;
  for (const llvm::Use& incoming : phi.incoming_values()) {
    const BasicBlock& from = *phi.getIncomingBlock(incoming);
    // A legal program does not index with a variable that it never set.
    if (llvm::isa<llvm::UndefValue>(incoming)) continue;
    if (stages_left(from, *phi.getParent())) return unknown(phi);
    choices.emplace_back(edge(from, *phi.getParent()), value(*incoming));
    oblige(choices.back().second.facts, from);
  }
  return choices.empty() ? unknown(phi) : choose(choices, phi);
}

} // namespace mekc::analysis
