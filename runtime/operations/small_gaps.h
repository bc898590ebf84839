// A kernel that leaves out the borders of a grid touches rows with small gaps. Keeping track of
// those makes every plan slow, and cuts each copy that crosses the rows into many pieces.
#pragma once

#include "runtime/operations/footprint.h"

namespace mekong {

/// Lets each part need such gaps, and count as possibly writing those among its writes. Only for an
/// allocation in which no two parts write the same byte, and that the division does not share. See
/// `BoundLaunch` for `drifts`.
void close_small_gaps(Division& division, unsigned allocation, bool drifts);

} // namespace mekong
