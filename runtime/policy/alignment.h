// Cuts by data, not by grid. Kernels whose blocks share out the same arrays in different ways would
// otherwise pass the bytes between their borders back and forth at every launch.
#pragma once

#include "runtime/lower/choice.h"

namespace mekong {

/// Moves the borders of `cut`, which divides one axis among the first of the situation's devices,
/// to where the data is divided, or deals its blocks to where their data lies. Nothing unless most
/// of what the parts would take from each other then stays in place, and they stay about equal.
std::optional<Cut> aligned_cut(const Cut& cut, const Situation& situation);

} // namespace mekong
