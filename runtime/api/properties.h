// What the program is told about its one device. Where the first device is a GPU, that is what the
// driver says of it, but for what libmekong adds up, provides itself or lacks.
#pragma once

#include "runtime/devices/device.h"

namespace mekong::api {

/// For a kernel on CPU devices. Programs divide by it, and this many limit no block.
inline constexpr unsigned nominal_registers = 32;

/// Ten times the major version, plus the minor. CPU devices have the one that the program was built
/// for.
int capability_of(const DeviceTraits& traits);
int attribute_of(const DeviceTraits& traits, cudaDeviceAttr attribute);
cudaDeviceProp properties_of(const DeviceTraits& traits);

} // namespace mekong::api
