#include "cpugen/gang/schedule.h"

#include "cpugen/device_ops.h"

namespace mekc::cpugen::gang {
namespace {

/// `__activemask` waits for nobody, and nor does an operation among the lanes that it names.
bool synchronises(const BasicBlock* block) {
  return any_of(*block, [](const Instruction& instruction) {
    if (!is_warp_operation(&instruction)) return is_barrier(&instruction);
    return service_name(&instruction) != "converge" &&
           service_name(instruction.getOperand(0)) != "converge";
  });
}

bool is_back_edge(const LoopInfo& loops, const BasicBlock* from, const BasicBlock* to) {
  return loops.isLoopHeader(to) && loops.getLoopFor(to)->contains(from);
}

bool writes_shared_memory(const BasicBlock& block) {
  return any_of(block, [](const Instruction& instruction) {
    return isa<StoreInst, AtomicRMWInst>(instruction) &&
           points_to_shared(instruction.getOperand(isa<StoreInst>(instruction) ? 1 : 0));
  });
}

} // namespace

DenseSet<const BasicBlock*> blocks_before(const Function& function,
                                          function_ref<bool(const BasicBlock*)> is_goal) {
  DenseSet<const BasicBlock*> blocks;
  SmallVector<const BasicBlock*> pending(make_filter_range(make_pointer_range(function), is_goal));
  while (!pending.empty())
    if (const BasicBlock* block = pending.pop_back_val(); blocks.insert(block).second)
      append_range(pending, predecessors(block));
  return blocks;
}

std::vector<Step> order_steps(Function& function, const LoopInfo& loops) {
  const auto staying = blocks_before(function, synchronises);
  DenseMap<const BasicBlock*, unsigned> missing_edges, positions;
  for (const auto [position, block] : enumerate(function)) {
    positions[&block] = position;
    for (const BasicBlock* successor : successors(&block))
      if (!is_back_edge(loops, &block, successor)) ++missing_edges[successor];
  }

  std::vector<Step> steps;
  SmallVector<BasicBlock*> ready{&function.getEntryBlock()};
  for (const Loop* open = nullptr; open || !ready.empty();) {
    const auto outside = [&](const BasicBlock* block) { return open && !open->contains(block); };
    const auto rank = [&](const BasicBlock* block) {
      return std::tuple(outside(block), staying.contains(block), positions[block]);
    };
    auto* best = min_element(ready, [&](auto* x, auto* y) { return rank(x) < rank(y); });
    if (best == ready.end() || outside(*best)) {
      steps.push_back({nullptr, open});
      open = open->getParentLoop();
      continue;
    }
    BasicBlock* block = *best;
    ready.erase(best);
    steps.push_back({block});
    open = loops.getLoopFor(block);
    for (BasicBlock* successor : successors(block))
      if (!is_back_edge(loops, block, successor) && --missing_edges[successor] == 0)
        ready.push_back(successor);
  }
  for (BasicBlock& block : function)
    if (missing_edges.lookup(&block) != 0) steps.push_back({&block});
  return steps;
}

Schedule::Schedule(Function& function, const LoopInfo& loops)
    : loops_(loops), steps_(order_steps(function, loops)) {
  for (const auto [index, step] : enumerate(steps_))
    (step.block ? block_indices_[step.block] : end_indices_[step.ended_loop]) = index;
}

unsigned Schedule::target(const BasicBlock* from, const BasicBlock* to) const {
  return is_back_edge(loops_, from, to) ? end_indices_.at(loops_.getLoopFor(to)) : index_of(to);
}

bool Schedule::propagate(function_ref<bool(const BranchInst&)> diverges) {
  changed_ = false;
  for (unsigned index = 0; index < steps_.size(); ++index) {
    const Step& step = steps_[index];
    if (step.may_be_empty && !step.deferred.empty()) flow(step.deferred, std::nullopt);
    if (!step.block) {
      follow(index, {index_of(step.ended_loop->getHeader())});
      continue;
    }
    StepSet targets;
    for (const BasicBlock* successor : successors(step.block))
      targets.insert(target(step.block, successor));
    if (targets.size() > 1 && diverges(*cast<BranchInst>(step.block->getTerminator()))) {
      follow(index, targets);
    } else {
      for (const unsigned only : targets) follow(index, {only});
    }
  }
  return changed_;
}

void Schedule::follow(unsigned from, const StepSet& targets) {
  StepSet waiting = steps_[from].deferred;
  for (const unsigned index : targets)
    if (!waiting.insert(index).second) changed_ |= !std::exchange(steps_[index].joins, true);
  flow(std::move(waiting), targets.size() == 1 ? std::optional(*targets.begin()) : std::nullopt);
}

void Schedule::flow(StepSet waiting, std::optional<unsigned> occupied) {
  const unsigned first = waiting.extract(waiting.begin()).value();
  Step& next = steps_[first];
  if (first != occupied) changed_ |= !std::exchange(next.may_be_empty, true);
  for (const unsigned index : waiting) changed_ |= next.deferred.insert(index).second;
}

bool Schedule::separates_partners() const {
  const auto staying = blocks_before(*steps_.front().block->getParent(), synchronises);
  for (const Step& step : steps_) {
    if (!step.block || step.deferred.empty() || !synchronises(step.block)) continue;
    // What these lanes reach before they go round a loop again. Anything else is an alternative.
    DenseSet<const BasicBlock*> ahead{step.block}, elsewhere;
    for (const unsigned index : step.deferred) elsewhere.insert(steps_[index].block);
    const bool has_barrier = any_of(make_pointer_range(*step.block), is_barrier);
    for (const Step& later : drop_begin(steps_, index_of(step.block))) {
      const BasicBlock* block = later.block;
      if (!block) continue;
      if (ahead.contains(block)) ahead.insert_range(successors(block));
      if (!elsewhere.contains(block)) continue;
      elsewhere.insert_range(successors(block));
      if (!ahead.contains(block) && synchronises(block)) return true;
      if (has_barrier && !staying.contains(block) && !ahead.contains(block) &&
          writes_shared_memory(*block))
        return true;
    }
    // Lanes that have left a loop would do their last writes too late for those still in it.
    const Loop* loop = loops_.getLoopFor(step.block);
    if (has_barrier && loop && any_of(step.deferred, [&](unsigned index) {
          const BasicBlock* block = steps_[index].block;
          return block && !staying.contains(block) && writes_shared_memory(*block);
        }))
      return true;
  }
  return false;
}

} // namespace mekc::cpugen::gang
