// Gives back the pages that data has left behind when its layout changed, as from the bands in
// which a library cleared an array to the comb in which the program uses it.
#pragma once

#include "runtime/execute/executor.h"

namespace mekong {

/// Releases the pages of a launch's allocations that its plan does not use, and on which nothing is
/// current afterwards. If there are enough of them, this waits for their device, so that it never
/// holds both layouts. The plan must be prepared and run next.
void release_stale_pages(const Plan& plan, const Division& division, std::span<const Place> devices,
                         std::span<const SharedAllocation> allocations, AddressSpace& memory,
                         Executor& executor);

} // namespace mekong
