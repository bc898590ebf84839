// The devices of other ranks, as rank 0 sees them.
#pragma once

#include "runtime/cluster/hub.h"

namespace mekong::cluster {

std::unique_ptr<Device> make_remote_device(Hub& hub, Courier& courier, Target target,
                                           DeviceDescription description);

/// These take only what belongs to a remote device.
Address remote_address(const Function& function);
std::string encode_endpoint(Endpoint end);

} // namespace mekong::cluster
