// The order in which a gang runs basic blocks when its lanes disagree about a branch.
//
// Every step has a mask of the lanes that wait to run it, and the gang always runs the earliest
// step that has any. Lanes therefore meet again at the first opportunity, as those of a warp do.
#pragma once

#include "cpugen/llvm.h"

#include <set>
#include <vector>

namespace mekc::cpugen::gang {

using StepSet = std::set<unsigned>;

/// A basic block, or the end of a loop, where the lanes that go round again collect.
struct Step {
  BasicBlock* block = nullptr;
  const Loop* ended_loop = nullptr;
  StepSet deferred;          ///< The later steps at which other lanes may be waiting meanwhile.
  bool may_be_empty = false; ///< Control may get here without any lane.
  bool joins = false;        ///< Lanes may arrive at different times.
};

/// The blocks from which a goal can be reached, with the goals themselves.
DenseSet<const BasicBlock*> blocks_before(const Function& function,
                                          function_ref<bool(const BasicBlock*)> is_goal);

/// A topological order that keeps each loop together. Threads that leave without synchronising come
/// before those that stay. Blocks in or after irreducible cycles come last.
std::vector<Step> order_steps(Function& function, const LoopInfo& loops);

class Schedule {
public:
  /// Loops must be reducible and in simplified form, and branches have at most two targets.
  Schedule(Function& function, const LoopInfo& loops);

  /// Widens the steps' facts for the given divergent branches. Returns whether anything changed.
  bool propagate(function_ref<bool(const BranchInst&)> diverges);

  ArrayRef<Step> steps() const { return steps_; }
  unsigned index_of(const BasicBlock* block) const { return block_indices_.at(block); }
  const Step& step_of(const BasicBlock* block) const { return steps_[index_of(block)]; }
  /// What the lanes that wait at a step run next.
  const BasicBlock* next_block(unsigned index) const {
    return steps_[index].block ? steps_[index].block : steps_[index].ended_loop->getHeader();
  }
  /// Where lanes wait that take this edge.
  unsigned target(const BasicBlock* from, const BasicBlock* to) const;

  /// Whether lanes that are kept apart by this order may have to meet at a barrier or in a warp
  /// operation. Only fibers can run that.
  bool separates_partners() const;

private:
  void follow(unsigned from, const StepSet& targets);
  void flow(StepSet waiting, std::optional<unsigned> occupied);

  const LoopInfo& loops_;
  std::vector<Step> steps_;
  DenseMap<const BasicBlock*, unsigned> block_indices_;
  DenseMap<const Loop*, unsigned> end_indices_;
  bool changed_ = false;
};

} // namespace mekc::cpugen::gang
