#pragma once

#include "runtime/devices/device.h"
#include "runtime/devices/tenancy.h"
#include "runtime/support/error.h"

#include <optional>

namespace mekong::gpu {

/// Why this machine has no GPU to offer, if it has no driver or the driver shows none. Throws if
/// the driver is there but unusable.
std::optional<Error> absence();

/// The newest release of CUDA that the driver supports. Throws if there is no usable driver.
std::string driver_release();
unsigned visible_count();
/// How many of them a rank uses. With more ranks than GPUs, neighbours share one.
unsigned count_in(Portion portion);

/// `count` devices, dealt over the visible GPUs so that neighbours share one. `others` devices of
/// other kinds will work beside them.
Devices open_devices(unsigned count, unsigned others, FaultLatch& faults, Portion portion = {});

} // namespace mekong::gpu
