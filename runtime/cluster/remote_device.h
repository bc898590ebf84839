// The devices of other ranks, as rank 0 sees them.
#pragma once

#include "runtime/cluster/isolation.h"

namespace mekong::cluster {

/// `isolation` is set only for a device that is the home device.
std::unique_ptr<Device> make_remote_device(Hub& hub, Communicator& communicator, Target target,
                                           DeviceDescription description, Isolation* isolation);

/// These take only what belongs to a remote device.
Address remote_address(const Function& function);
std::string encode_endpoint(Endpoint end);

} // namespace mekong::cluster
