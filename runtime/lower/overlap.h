// Hides the transfers of a launch behind the blocks that do not depend on them.
#pragma once

#include "runtime/lower/choice.h"

namespace mekong {

/// Where a device waits for another's data at the edges of its part only, cuts its sub-launch into
/// an early interior and the boundaries. `plan` is that of `choice`.
void overlap_transfers(Plan& plan, const Choice& choice, const Situation& situation);

} // namespace mekong
