// Everything that is decided about a prepared kernel before gang code is written for it.
#pragma once

#include "cpugen/device_ops.h"
#include "cpugen/gang/deferred_atomics.h"
#include "cpugen/gang/groups.h"
#include "cpugen/gang/rounds.h"
#include "cpugen/gang/variants.h"

namespace mekc::cpugen::gang {

/// How a function's lanes differ. Any change to the function makes it out of date.
struct Divergence {
  Divergence(Function& function, Variant variant, std::uint64_t flags)
      : function(function), width(variant.width), fit(variant.fit), row_length(variant.row_length),
        has_whole_gangs(fit == format::Fit::exact_rows || fit == format::Fit::one_row ||
                        width == 1 ||
                        (fit == format::Fit::any_rows && (flags & format::needs_warps))),
        dominators(function), loops(dominators), schedule(function, loops),
        shapes(schedule, width, has_whole_gangs) {}

  Function& function;
  const unsigned width;
  const format::Fit fit;
  const unsigned row_length;
  const bool has_whole_gangs; ///< The width divides the size of a block along x.
  const DominatorTree dominators;
  const LoopInfo loops;
  Schedule schedule;
  const Shapes shapes;
};

struct Analysis : Divergence {
  Analysis(Function& function, Variant variant, std::uint64_t flags)
      : Divergence(function, variant, flags),
        across_gangs(function, loops, (flags & format::mixes_blocks) != 0),
        rounds(function, schedule, shapes, across_gangs, has_whole_gangs), groups(function, shapes),
        deferral(schedule, shapes) {}

  const BlockDivergence across_gangs;
  const Rounds rounds;
  const AccessGroups groups;
  const Deferral deferral;
};

} // namespace mekc::cpugen::gang
