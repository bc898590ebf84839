#pragma once

#include "runtime/devices/cpu/cores.h"
#include "runtime/devices/device.h"

namespace mekong::cpu {

/// A device that runs CPU images on `cores`, in memory that no other device shares.
std::unique_ptr<Device> open_device(const Cores& cores, Offset memory_bytes, FaultLatch& faults);

} // namespace mekong::cpu
