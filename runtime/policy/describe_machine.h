#pragma once

#include "runtime/devices/device.h"
#include "runtime/policy/machine_model.h"

namespace mekong {

/// The machine that these devices make up. See `MachineModel` for `links`.
MachineModel describe_machine(const Devices& devices, std::optional<Offset> memory_cap,
                              std::map<std::string, Samples>& links);

} // namespace mekong
