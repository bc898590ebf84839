#pragma once

#include "runtime/devices/device.h"
#include "runtime/devices/tenancy.h"

namespace mekong {

/// The devices that the settings ask for. Throws rather than return none. GPUs come first, because
/// only a GPU as the home device can provide host memory that the others can use.
Devices open_devices(const Settings& settings, FaultLatch& faults, const Tenancy& tenancy = {});

/// The GPUs among which `open_devices` would choose, for dealing them to ranks. If `explains`, a
/// line names each that is passed over.
std::vector<GpuId> wanted_gpus(const Settings& settings, bool explains);

/// A queue for copies and fills within host memory, and for calls.
std::unique_ptr<Queue> open_host_queue(FaultLatch& faults);

/// The size of this machine's main memory, or the part of it that this process's cgroups allow.
Offset host_memory_bytes();

} // namespace mekong
