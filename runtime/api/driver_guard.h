// Lets libmekong hear of the first call of the driver by code whose loading or purpose it missed.
#pragma once

#include "runtime/engine/engine.h"

namespace mekong::api {

/// From now on, a look-up of a driver call that may reach memory gives a stub, which first brings
/// all memory to the home GPU if an outsider calls it. Call it once, before any memory is spread.
void guard_driver();

/// `Interop::enter`, which also accepts an outsider that the stubs have kept from stale data.
bool enter_guarded(Engine& engine, Interop& interop);

} // namespace mekong::api
