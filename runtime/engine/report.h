// What a run did, as MEREPORT describes it.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/engine/arena.h"

#include <chrono>
#include <deque>
#include <set>

namespace mekong {

struct KernelRecord {
  std::string name;
  std::uint64_t launches = 0, split_launches = 0;
  std::vector<std::uint64_t> blocks_per_device;
  std::set<std::string> reasons; ///< Why launches ran whole.
};

struct Report {
  std::deque<KernelRecord> kernels; ///< Records stay in place, and outlive their kernels.
  Offset host_to_device = 0, device_to_host = 0, between_devices = 0;
  std::atomic<Offset> merged = 0; ///< Also between devices. Their queues count it.
  std::chrono::nanoseconds planning_time{0};

  std::string to_json(const Devices& devices, const Arena& arena) const;
};

} // namespace mekong
