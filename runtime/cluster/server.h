// The life of every rank but the first: it does with its devices what rank 0 says.
#pragma once

#include "runtime/cluster/transfer_agent.h"
#include "runtime/devices/tenancy.h"

namespace mekong::cluster {

/// Returns when rank 0 leaves. The devices stay open, and may still be at work.
void serve(Link& link, Payload& payload, const Settings& settings, const Tenancy& tenancy);

} // namespace mekong::cluster
