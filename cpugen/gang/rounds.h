// Divides a block's work into rounds. In each, the gangs that wait at some stops go on to their
// next ones.
//
// Round 0 starts every gang. After that, the lowest round that any gang waits for comes next.
// Pauses have lower numbers than barriers, so a barrier opens only when no gang is paused.
#pragma once

#include "cpugen/gang/block_divergence.h"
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
    /// A gang's frame looks the same at all such barriers, so an idle gang need not run between
    /// two of them.
    bool shares_states = false;
  };

  Rounds(Function& function, const Schedule& schedule, const Shapes& shapes,
         const BlockDivergence& divergence, bool has_whole_gangs);

  const Stop& stop_after(BasicBlock* block) const { return stops_.find(block)->second; }
  /// The block whose stop opens this round, if rounds are specialised.
  BasicBlock& stop_before(unsigned round) const { return *stops_.begin()[round - 1].first; }
  bool has_stops() const { return !stops_.empty(); }
  /// Whether each gang's frame must say where it waits.
  bool needs_states() const { return has_stops() && (!all_arrive || pause_count > 0); }

  unsigned count = 1, pause_count = 0;
  /// Whether each round is worth a copy of the code that it can reach.
  bool specialises = true;
  /// Whether every barrier is reached by all lanes of all gangs, or by none.
  bool all_arrive = false;
  /// Values that survive a stop in each gang's frame.
  DenseSet<const Value*> kept;
  /// Values that survive a stop only once, since all gangs that wait there agree on them.
  SmallVector<Instruction*> common;

private:
  MapVector<BasicBlock*, Stop> stops_;
};

} // namespace mekc::cpugen::gang
