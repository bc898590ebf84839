// The policy for uploads under MESPLIT=auto: where data should go before any launch asks for it.
#pragma once

#include "runtime/scheduling/machine.h"
#include "runtime/scheduling/usage.h"

namespace mekong {

struct Landing {
  BoxCopy piece;
  Place place; ///< On the host, it waits until a launch needs it.
};

/// The pieces cover `upload`, whose target lies within `payload`.
std::vector<Landing> guess_landings(const Machine& machine, const BoxCopy& upload,
                                    ByteRange payload, const Usage& usage);

} // namespace mekong
