// What one iteration does to a loop's variable, and the range of one that follows no fixed step.
#include "analysis/indices/evaluator.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/PatternMatch.h>

namespace mekc::analysis {
namespace {

using llvm::Instruction;

constexpr unsigned max_links = 256, max_updates = 8;

const llvm::PHINode* variable_of(const llvm::Value* value, const llvm::Loop& loop) {
  const auto* phi = llvm::dyn_cast<llvm::PHINode>(value);
  return phi && phi->getParent() == loop.getHeader() ? phi : nullptr;
}

const llvm::Value& start_of(const llvm::PHINode& phi, const llvm::Loop& loop) {
  return *phi.getIncomingValueForBlock(loop.getLoopPreheader());
}

using Guard = std::pair<const llvm::Value*, bool>;

/// Some tests, and the outcomes that they must have had if a phi or a select makes this choice.
std::vector<Guard> guards_of(const llvm::Use& choice, const llvm::DominatorTree& dominators) {
  const auto* phi = llvm::dyn_cast<llvm::PHINode>(choice.getUser());
  if (!phi) return {{choice.getUser()->getOperand(0), choice.getOperandNo() == 1}};
  std::vector<Guard> guards;
  const auto take = [&](const llvm::BasicBlock* from, const llvm::BasicBlock* to) {
    const auto* branch = from ? llvm::dyn_cast<llvm::BranchInst>(from->getTerminator()) : nullptr;
    if (branch && branch->isConditional() && branch->getSuccessor(0) != branch->getSuccessor(1))
      guards.emplace_back(branch->getCondition(), branch->getSuccessor(0) == to);
  };
  take(phi->getIncomingBlock(choice), phi->getParent());
  const auto* top = dominators.getNode(phi->getParent())->getIDom();
  for (const auto* node = dominators.getNode(phi->getIncomingBlock(choice)); node && node != top;
       node = node->getIDom())
    take(node->getBlock()->getSinglePredecessor(), node->getBlock());
  return guards;
}

} // namespace

/// Combining several pieces would ask which threads reach the loop, and that needs the increment.
bool Evaluator::is_fixed_in(const llvm::Value& part, const llvm::Loop& scope) {
  return scope.isLoopInvariant(&part) && value(part).pieces.size() == 1;
}

/// For `for (j = a; j < b; ++j)` with no other exit, if `a` and `b` are launch values.
std::optional<Value> Evaluator::trip_count(const llvm::Loop& loop, const llvm::Loop& scope) {
  using namespace llvm::PatternMatch;
  const auto* branch = llvm::dyn_cast<llvm::BranchInst>(loop.getHeader()->getTerminator());
  if (loop.getExitingBlock() != loop.getHeader() || !branch ||
      !loop.contains(branch->getSuccessor(0)))
    return std::nullopt;
  const auto* test = llvm::dyn_cast<llvm::ICmpInst>(branch->getCondition());
  const llvm::PHINode* phi = test ? variable_of(test->getOperand(0), loop) : nullptr;
  if (!phi || bits_of(*phi) > 64 || !llvm::ICmpInst::isLT(test->getPredicate()) ||
      !match(phi->getIncomingValueForBlock(loop.getLoopLatch()), m_Add(m_Specific(phi), m_One())))
    return std::nullopt;

  Value trips = exactly({});
  Polynomial& span = trips.pieces.front().value;
  for (const auto& [end, sign] : {std::pair<const llvm::Value*, Integer>{test->getOperand(1), 1},
                                  {&start_of(*phi, loop), -1}}) {
    if (!is_fixed_in(*end, scope) || !symbols_.is_uniform(value(*end).pieces.front().value))
      return std::nullopt;
    const Value number = interpret(value(*end), bits_of(*phi), test->isSigned(), *test);
    span = span + number.pieces.front().value * sign;
    trips.facts.merge(number.facts);
  }
  if (!symbols_.is_uniform(span)) return std::nullopt;
  if (symbols_.range_of(span).lowest < 0)
    span = symbols_.launch_value("maximum", {span, {}}, {0, two_to(bits_of(*phi))});
  return trips;
}

/// Steps back from an update's base to what that is computed from. False if it is not a sum.
bool Evaluator::step_back(Update update, const llvm::PHINode& phi, const llvm::Loop& scope,
                          std::vector<Update>& earlier) {
  const auto& instruction = *llvm::cast<Instruction>(update.base);
  const auto is_fixed = [&](const llvm::Value* part) { return is_fixed_in(*part, scope); };
  const auto go_on = [&](const llvm::Value* base, const Value& added, Integer sign = 1) {
    earlier.push_back({base, add(update.sum, added, phi, sign), update.guards});
    return true;
  };
  const unsigned opcode = instruction.getOpcode();
  const auto* join = llvm::dyn_cast<llvm::PHINode>(&instruction);
  if (join && kernel_.loops.isLoopHeader(join->getParent())) {
    // An inner loop carries the variable on.
    const llvm::Loop& inner = *loop_of(*join);
    const std::optional<Value> trips = trip_count(inner, scope);
    const std::optional<Value> step = trips ? increment(*join, inner, scope) : std::nullopt;
    return step && go_on(&start_of(*join, inner), multiply(*step, *trips, *join));
  }
  if (join || opcode == Instruction::Select) {
    for (const llvm::Use& choice : llvm::drop_begin(instruction.operands(), join ? 0 : 1)) {
      earlier.push_back({choice, update.sum, update.guards});
      for (const Guard& guard : guards_of(choice, kernel_.dominators))
        if (scope.isLoopInvariant(guard.first)) earlier.back().guards.push_back(guard);
    }
    return true;
  }
  if (llvm::isa<llvm::SExtInst, llvm::ZExtInst, llvm::TruncInst>(instruction))
    return go_on(instruction.getOperand(0), exactly({}));
  if (const auto* element = llvm::dyn_cast<llvm::GEPOperator>(&instruction))
    return llvm::all_of(element->indices(), is_fixed) &&
           go_on(element->getPointerOperand(), element_offset(*element));
  if (opcode != Instruction::Add && opcode != Instruction::Sub) return false;
  const llvm::Value *first = instruction.getOperand(0), *second = instruction.getOperand(1);
  if (opcode == Instruction::Add && is_fixed(first)) std::swap(first, second);
  return is_fixed(second) && go_on(first, value(*second), opcode == Instruction::Sub ? -1 : 1);
}

/// All the ways in which a variable may get its next value. None if one is not understood.
std::vector<Evaluator::Update> Evaluator::updates(const llvm::PHINode& phi, const llvm::Loop& loop,
                                                  const llvm::Loop& scope) {
  std::vector<Update> pending{{phi.getIncomingValueForBlock(loop.getLoopLatch()), exactly({})}},
      all;
  for (unsigned links = 0; !pending.empty(); ++links) {
    Update update = std::move(pending.back());
    pending.pop_back();
    if (links > max_links || bits_of(*update.base) < bits_of(phi) || bits_of(*update.base) > 64 ||
        update.sum.pieces.size() != 1)
      return {};
    if (!loop.isLoopInvariant(update.base) && !variable_of(update.base, loop)) {
      if (!step_back(std::move(update), phi, scope, pending)) return {};
      continue;
    }
    const auto step = as_uniform(update.sum.pieces.front().value, update.sum.facts, phi);
    if (!step) return {};
    update.sum.pieces.front() = {sets_.everything(), *step};
    const auto same = llvm::find_if(all, [&](const Update& known) {
      return known.base == update.base && known.sum.pieces.front().value == *step;
    });
    if (same == all.end()) {
      all.push_back(std::move(update));
    } else {
      same->sum.facts.merge(update.sum.facts);
      std::erase_if(same->guards,
                    [&](const Guard& guard) { return !llvm::is_contained(update.guards, guard); });
    }
    if (all.size() > max_updates) return {};
  }
  return all;
}

/// What every iteration adds to a variable, if that is a launch value.
std::optional<Value> Evaluator::increment(const llvm::PHINode& phi, const llvm::Loop& loop,
                                          const llvm::Loop& scope) {
  const std::vector<Update> all = updates(phi, loop, scope);
  return all.size() == 1 && all.front().base == &phi ? std::optional(all.front().sum)
                                                     : std::nullopt;
}

/// A variable whose step differs between threads but not between iterations, as in
/// `if (active) index += plane`.
std::optional<Value> Evaluator::guarded_induction(const llvm::PHINode& phi,
                                                  const llvm::Loop& loop) {
  const std::vector<Update> all = updates(phi, loop, loop);
  if (all.size() != 2 || all[0].base != &phi || all[1].base != &phi) return std::nullopt;
  for (const auto& [test, outcome] : all[0].guards) {
    if (!llvm::is_contained(all[1].guards, Guard{test, !outcome})) continue;
    const Value step = choose(
        {{condition(*test, outcome), all[0].sum}, {condition(*test, !outcome), all[1].sum}}, phi);
    if (llvm::all_of(step.pieces,
                     [&](const Piece& piece) { return symbols_.is_uniform(piece.value); }) &&
        step.pieces.size() == 2)
      return progression(phi, loop, step);
  }
  return std::nullopt;
}

/// A variable that some iterations move further than others, as in `if (keep) ++count`.
std::optional<Value> Evaluator::uneven_induction(const llvm::PHINode& phi, const llvm::Loop& loop) {
  Interval steps{Interval::infinity, -Interval::infinity};
  Integer unit = 0;
  Polynomial stride; // All steps are multiples of it.
  Facts facts{.exact = false};
  for (const Update& update : updates(phi, loop, loop)) {
    const Polynomial& sum = update.sum.pieces.front().value;
    if (stride.is_zero()) stride = sum.primitive();
    const Integer step = sum.content();
    if (update.base != &phi || sum != stride * step || sum.largest_coefficient() > two_to(16))
      return std::nullopt;
    steps = {std::min(steps.lowest, step), std::max(steps.highest, step)};
    unit = common_divisor(unit, step);
    facts.merge(update.sum.facts);
  }
  if (unit == 0) return std::nullopt;
  const Counter& count = counter(loop);
  facts.merge(count.facts);
  const Polynomial done = count.symbol;
  Value moves = bounded_by(phi, done * (steps.lowest / unit), done * (steps.highest / unit),
                           /*is_tight=*/true);
  moves.pieces.front().value = moves.pieces.front().value * stride;
  return add(value(start_of(phi, loop)), {moves.pieces, facts}, phi, unit);
}

/// A variable that only takes over the values of others: two pointers that swap, or `best = j`.
std::optional<Value> Evaluator::copied_induction(const llvm::PHINode& phi, const llvm::Loop& loop) {
  std::vector<std::pair<Region, Value>> choices;
  llvm::SmallSetVector<const llvm::Value*, 8> sources;
  sources.insert(&phi);
  for (std::size_t next = 0; next < sources.size(); ++next) {
    const llvm::Value& source = *sources[next];
    const llvm::PHINode* variable = variable_of(&source, loop);
    if (source.getType() != phi.getType()) return std::nullopt;
    if (!variable) {
      // A legal program does not index with a variable that it never set.
      if (!llvm::isa<llvm::UndefValue>(source))
        choices.emplace_back(unconstrained(), value(source));
    } else if (std::optional<Value> step = increment(*variable, loop, loop)) {
      const Counter& count = counter(loop);
      step->facts.merge(count.facts);
      const Value earlier =
          multiply(bounded_by(phi, {}, count.symbol, /*is_tight=*/true), *step, phi);
      choices.emplace_back(unconstrained(), add(value(start_of(*variable, loop)), earlier, phi));
    } else {
      const std::vector<Update> all = updates(*variable, loop, loop);
      if (all.empty()) return std::nullopt;
      sources.insert(&start_of(*variable, loop));
      for (const Update& update : all) {
        if (!update.sum.pieces.front().value.is_zero() || !update.sum.facts.requirements.empty() ||
            !update.sum.facts.obligations.empty())
          return std::nullopt;
        sources.insert(update.base);
      }
    }
  }
  return choices.empty() ? std::nullopt : std::optional(choose(choices, phi));
}

} // namespace mekc::analysis
