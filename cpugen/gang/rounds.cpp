#include "cpugen/gang/rounds.h"

#include "cpugen/gang/prepare.h"

namespace mekc::cpugen::gang {
namespace {

using BlockSet = DenseSet<const BasicBlock*>;

/// The rounds that gangs wait for are bits of one word.
constexpr unsigned max_rounds = 32;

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

Rounds::Rounds(Function& function, const Schedule& schedule, const Shapes& shapes,
               const BlockDivergence& divergence, bool has_whole_gangs) {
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

  specialises = count <= max_rounds && divergence.barriers_are_in_step() &&
                copied <= 2 * function.getInstructionCount() + 200;
  if (!specialises) {
    for (auto& [block, stop] : stops_) stop = {ends_in_barrier(block) ? 2U : 1U};
    count = 3;
  }
  for (auto& [block, stop] : stops_)
    stop.shares_states = specialises && ends_in_barrier(block) &&
                         all_of(drop_begin(resumed[block]),
                                [](const BasicBlock* other) { return succ_empty(other); });
  all_arrive =
      specialises && has_whole_gangs && all_of(stops_, [&](const auto& stop) {
        return !ends_in_barrier(stop.first) || (divergence.gathers_all(stop.first) &&
                                                schedule.step_of(stop.first).deferred.empty());
      });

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
