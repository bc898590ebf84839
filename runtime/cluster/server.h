// The life of every rank but the first: it does with its devices what rank 0 says.
#pragma once

#include "runtime/cluster/porter.h"

namespace mekong::cluster {

using OpenDevices = std::function<Devices(FaultLatch&)>;

/// Returns when rank 0 leaves. The devices stay open, and may still be at work.
void serve(Link& link, Payload& payload, const OpenDevices& open);

} // namespace mekong::cluster
