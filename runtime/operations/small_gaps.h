// A kernel that leaves out the borders of a grid touches rows with small gaps. Keeping track of
// those makes every plan slow, and cuts each copy that crosses the rows into many pieces.
#pragma once

#include "runtime/operations/footprint.h"

namespace mekong {

/// Lets each part need such gaps, and count as possibly writing those among its writes. The
/// `contested` allocations stay exact. `is_asked` says for each access whether a footprint has
/// asked for its values.
void close_small_gaps(Division& division, const BoundLaunch& launch,
                      std::span<const unsigned> contested, const std::vector<bool>& is_asked);

} // namespace mekong
