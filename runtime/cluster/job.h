// Makes the ranks that a launcher started into one program with many devices.
#pragma once

#include "runtime/devices/device.h"

namespace mekong::cluster {

/// Call it before any of the program's code runs. Without a launcher it does nothing. With one,
/// it returns only on rank 0: the others serve their devices, and then end.
void join(const Settings& settings);

/// Whether `join` has connected this process to other ranks.
bool is_in_job();

/// This process's devices, and then those of the other ranks in order.
Devices open_devices(const Settings& settings, FaultLatch& faults);

/// Lets the other ranks end. Their devices cannot be used afterwards.
void leave();

/// From now on, an exit with a failure waits only briefly for the job's queued work.
void watch_exit();

} // namespace mekong::cluster
