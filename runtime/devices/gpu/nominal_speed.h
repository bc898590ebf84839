// What to expect of a GPU before anything has been timed on it.
#pragma once

#include "runtime/devices/gpu/machine.h"

namespace mekong::gpu {

/// For one of `sharers` devices that take turns on `gpu`. Nothing if the driver hides its clocks.
std::optional<DeviceSpeed> nominal_speed(const Machine& machine, const Gpu& gpu, unsigned sharers);

} // namespace mekong::gpu
