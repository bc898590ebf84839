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
/// Weak ones are left out, unless the user `names_gpus`.
std::vector<GpuId> worthwhile_gpus(bool names_gpus, bool explains);

struct Request {
  unsigned devices = 0;         ///< Dealt over the GPUs, so that neighbours share one.
  unsigned devices_per_gpu = 0; ///< Besides those.
  unsigned other_devices = 0;   ///< Of other kinds, which will work beside them.
  bool names_gpus = false;      ///< The user has listed them, so weak ones are meant too.
  bool avoids_peers = false;    ///< Copies between devices go through the host.
};

/// If other code can reach device memory, there is one device whatever was asked, and its `Interop`
/// is active.
Devices open_devices(const Request& request, FaultLatch& faults, const Tenancy& tenancy);

} // namespace mekong::gpu
