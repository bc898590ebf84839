// Divides a block's work into rounds. In each, the gangs that wait at some stops go on to their
// next ones.
//
// Round 0 starts every gang. After that, the lowest round that any gang waits for comes next.
// Pauses have lower numbers than barriers, so a barrier opens only when no gang is paused.
#pragma once

#include "cpugen/gang/shapes.h"

namespace mekc::cpugen::gang {

class Rounds {
public:
  /// A stop, by the block that it ends.
  struct Stop {
    unsigned round = 0;
    /// Where gangs leave `common` values. All barriers share one place, and each pause has its own.
    unsigned place = 0;
    SmallVector<unsigned> common; ///< Those that are needed after this stop.
  };

  /// With `mixes_blocks`, the gangs of several blocks pause together.
  Rounds(Function& function, const LoopInfo& loops, const Schedule& schedule, const Shapes& shapes,
         bool mixes_blocks);

  const Stop& stop_after(const BasicBlock* block) const { return stops_.find(block)->second; }
  bool has_stops() const { return !stops_.empty(); }

  unsigned count = 1, pause_count = 0;
  /// Whether each round is worth a copy of the code that it can reach.
  bool specialises = true;
  /// Values that survive a stop in each gang's frame.
  DenseSet<const Value*> kept;
  /// Values that survive a stop only once, since all gangs that wait there agree on them.
  SmallVector<Instruction*> common;

private:
  MapVector<const BasicBlock*, Stop> stops_;
};

bool ends_in_stop(const BasicBlock* block);

} // namespace mekc::cpugen::gang
