#include "cpugen/gang/rounds.h"

#include "cpugen/gang/prepare.h"

namespace mekc::cpugen::gang {
namespace {

using BlockSet = DenseSet<const BasicBlock*>;

/// The rounds that gangs wait for are bits of one word.
constexpr unsigned max_rounds = 32;

bool ends_in_barrier(const BasicBlock* block) {
  return ends_in_stop(block) && is_barrier(block->getTerminator()->getPrevNode());
}

/// What would diverge if all threads of a block were one gang.
class BlockDivergence {
public:
  BlockDivergence(Function& function, const LoopInfo& loops, bool mixes_blocks)
      : schedule_(function, loops), mixes_blocks_(mixes_blocks) {
    for (bool changed = true; changed;) {
      changed = false;
      for (const Step& step : schedule_.steps())
        if (step.block)
          for (const Instruction& instruction : *step.block)
            if (!varies(&instruction) && may_vary(instruction))
              changed |= varying_.insert(&instruction).second;
      while (schedule_.propagate(
          [&](const BranchInst& branch) { return varies(branch.getCondition()); }))
        changed = true;
    }
  }

  bool varies(const Value* value) const { return varying_.contains(value); }

  /// Whether all threads that wait at a barrier wait at the same one, in the same turn of any loop.
  bool barriers_are_in_step() const {
    const BlockSet staying =
        blocks_before(*schedule_.steps()[0].block->getParent(), ends_in_barrier);
    return all_of(schedule_.steps(), [&](const Step& step) {
      return !step.block || !ends_in_barrier(step.block) ||
             none_of(step.deferred,
                     [&](unsigned index) { return staying.contains(schedule_.next_block(index)); });
    });
  }

private:
  bool may_vary(const Instruction& instruction) const {
    if (const std::optional<Field> field = context_field(&instruction))
      return field < Field::block_size || (field == Field::block && mixes_blocks_);
    if (any_of(instruction.operand_values(), [&](const Value* value) { return varies(value); }))
      return true;
    if (isa<PHINode>(instruction)) return schedule_.step_of(instruction.getParent()).joins;
    if (isa<CallInst>(instruction) && !isa<IntrinsicInst>(instruction)) return true;
    // Gangs read at different times, between which memory may change.
    return isa<AllocaInst>(instruction) ||
           (instruction.mayReadOrWriteMemory() && !reads_parameter(instruction));
  }

  Schedule schedule_;
  bool mixes_blocks_;
  DenseSet<const Value*> varying_;
};

/// Where lanes go on after a stop: behind it, and wherever others were waiting.
SmallVector<const BasicBlock*> resumed_blocks(const Schedule& schedule, const BasicBlock* stop) {
  SmallVector<const BasicBlock*> blocks{stop->getSingleSuccessor()};
  for (const unsigned index : schedule.step_of(stop).deferred)
    blocks.push_back(schedule.next_block(index));
  return blocks;
}

/// The blocks on entry to which `value` is needed.
BlockSet live_blocks(const Instruction& value) {
  BlockSet live;
  SmallVector<const BasicBlock*> pending;
  for (const Use& use : value.uses()) {
    const auto* phi = dyn_cast<PHINode>(use.getUser());
    pending.push_back(phi ? phi->getIncomingBlock(use)
                          : cast<Instruction>(use.getUser())->getParent());
  }
  while (!pending.empty()) {
    const BasicBlock* block = pending.pop_back_val();
    if (block != value.getParent() && live.insert(block).second)
      append_range(pending, predecessors(block));
  }
  return live;
}

std::size_t instructions_before_stops(SmallVector<const BasicBlock*> pending) {
  std::size_t count = 0;
  for (BlockSet seen; !pending.empty();) {
    const BasicBlock* block = pending.pop_back_val();
    if (!seen.insert(block).second) continue;
    count += block->size();
    if (!ends_in_stop(block)) append_range(pending, successors(block));
  }
  return count;
}

} // namespace

bool ends_in_stop(const BasicBlock* block) {
  const Instruction* last = block->getTerminator()->getPrevNode();
  return last && is_stop(last);
}

Rounds::Rounds(Function& function, const LoopInfo& loops, const Schedule& schedule,
               const Shapes& shapes, bool mixes_blocks) {
  DenseMap<const BasicBlock*, SmallVector<const BasicBlock*>> resumed;
  std::size_t copied = instructions_before_stops({&function.getEntryBlock()});
  for (const bool barriers : {false, true}) {
    for (const Step& step : schedule.steps()) {
      if (!step.block || !ends_in_stop(step.block) || ends_in_barrier(step.block) != barriers)
        continue;
      stops_[step.block] = {count++, barriers ? 0 : ++pause_count};
      copied +=
          instructions_before_stops(resumed[step.block] = resumed_blocks(schedule, step.block));
    }
  }
  if (stops_.empty()) return;

  const BlockDivergence divergence(function, loops, mixes_blocks);
  specialises = count <= max_rounds && divergence.barriers_are_in_step() &&
                copied <= 2 * function.getInstructionCount() + 200;
  if (!specialises) {
    for (auto& [block, stop] : stops_) stop = {ends_in_barrier(block) ? 2U : 1U};
    count = 3;
  }

  const DominatorTree dominators(function);
  for (Instruction& value : instructions(function)) {
    const BlockSet live = live_blocks(value);
    bool is_common = specialises && !divergence.varies(&value) && shapes.of(&value).is_uniform();
    SmallVector<Stop*> crossed;
    for (auto& [block, stop] : stops_) {
      const bool is_assigned =
          isa<PHINode>(value) && is_contained(resumed[block], value.getParent());
      if (!is_assigned &&
          none_of(resumed[block], [&](const auto* at) { return live.contains(at); }))
        continue;
      crossed.push_back(&stop);
      // Otherwise only some of the gangs may have computed it.
      is_common &= !is_assigned && dominators.dominates(value.getParent(), block);
    }
    if (crossed.empty()) continue;
    if (!is_common) {
      kept.insert(&value);
      continue;
    }
    for (Stop* stop : crossed) stop->common.push_back(common.size());
    common.push_back(&value);
  }
}

} // namespace mekc::cpugen::gang
