// What would diverge if all threads of a block were one gang.
#pragma once

#include "cpugen/gang/schedule.h"

namespace mekc::cpugen::gang {

class BlockDivergence {
public:
  /// With `mixes_blocks`, the gangs of several blocks count as one.
  BlockDivergence(Function& function, const LoopInfo& loops, bool mixes_blocks);

  bool varies(const Value* value) const { return varying_.contains(value); }
  /// Whether all threads run this block together, with none elsewhere or finished.
  bool gathers_all(const BasicBlock* block) const {
    return schedule_.step_of(block).deferred.empty();
  }
  /// Whether all threads that wait at a barrier wait at the same one, in the same turn of any loop.
  bool barriers_are_in_step() const;

private:
  bool may_vary(const Instruction& instruction) const;

  Schedule schedule_;
  bool mixes_blocks_;
  DenseSet<const Value*> varying_;
};

} // namespace mekc::cpugen::gang
