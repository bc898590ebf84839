#include "cpugen/gang/block_divergence.h"

#include "cpugen/gang/prepare.h"

namespace mekc::cpugen::gang {

BlockDivergence::BlockDivergence(Function& function, const LoopInfo& loops, bool mixes_blocks)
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

bool BlockDivergence::barriers_are_in_step() const {
  const auto staying = blocks_before(*schedule_.steps()[0].block->getParent(), ends_in_barrier);
  return all_of(schedule_.steps(), [&](const Step& step) {
    return !step.block || !ends_in_barrier(step.block) ||
           none_of(step.deferred,
                   [&](unsigned index) { return staying.contains(schedule_.next_block(index)); });
  });
}

bool BlockDivergence::may_vary(const Instruction& instruction) const {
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

} // namespace mekc::cpugen::gang
