// Everything that is decided about a prepared kernel before gang code is written for it.
#pragma once

#include "cpugen/device_ops.h"
#include "cpugen/gang/deferred_atomics.h"
#include "cpugen/gang/groups.h"
#include "cpugen/gang/rounds.h"

namespace mekc::cpugen::gang {

/// How a function's lanes differ. Any change to the function makes it out of date.
struct Divergence {
  Divergence(Function& function, unsigned width, std::uint64_t flags)
      : function(function), width(width), dominators(function), loops(dominators),
        schedule(function, loops), shapes(schedule, width, (flags & format::needs_warps) != 0) {}

  Function& function;
  const unsigned width;
  const DominatorTree dominators;
  const LoopInfo loops;
  Schedule schedule;
  const Shapes shapes;
};

struct Analysis : Divergence {
  Analysis(Function& function, unsigned width, std::uint64_t flags)
      : Divergence(function, width, flags),
        rounds(function, loops, schedule, shapes, (flags & format::mixes_blocks) != 0),
        groups(function, shapes), deferred_atomics(deferrable_atomics(schedule, loops)) {}

  const Rounds rounds;
  const AccessGroups groups;
  const DenseSet<const Instruction*> deferred_atomics;
};

} // namespace mekc::cpugen::gang
