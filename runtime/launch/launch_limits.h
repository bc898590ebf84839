#pragma once

#include "runtime/devices/access_limits.h"
#include "runtime/launch/footprints.h"

namespace mekong {

/// What `launch` may touch. Without `by_footprints`, that is all of each
/// allocation that it uses.
AccessLimits limits_of(const Footprints& footprints, const Division& division,
                       const SubLaunch& launch, bool by_footprints);

} // namespace mekong
