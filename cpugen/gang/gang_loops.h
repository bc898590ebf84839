// The loops that take a block's gangs through one round.
#pragma once

#include "cpugen/gang/control.h"

namespace mekc::cpugen::gang {

/// The function that such loops are written into. Its arguments are those of `GangCode::run`.
struct LoopSite {
  const Analysis& analysis;
  std::uint64_t flags;
  bool has_avx512;
  FrameLayout& frame;
  Value* block_x;
  /// Writes the code that takes one gang through the round.
  function_ref<void(Surroundings, Round)> call_body;
};

/// Returns whether it has put gangs in lockstep.
bool emit_gang_loops(Builder& b, const LoopSite& site, const Round& round);

/// Writes `for (i = first; i < end; i += step) body(i)`, for a loop that runs at least once.
/// The body returns `end`.
void emit_loop(Builder& b, Value* first, unsigned step, function_ref<Value*(Value*)> body);

/// An empty block in the function that is being written.
BasicBlock* new_block(Builder& b);

} // namespace mekc::cpugen::gang
