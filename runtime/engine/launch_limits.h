#pragma once

#include "runtime/devices/access_limits.h"
#include "runtime/engine/launch_case.h"

namespace mekong {

/// What `launch`, a sub-launch of `cached`, may touch. Without `footprints`, that is all of each
/// allocation that it uses.
AccessLimits limits_of(const LaunchCase& launch_case, const Division& division,
                       const SubLaunch& launch, bool footprints);

} // namespace mekong
