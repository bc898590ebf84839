// Tells the link whether this rank's devices keep all of its cores busy.
#pragma once

#include "runtime/cluster/link.h"
#include "runtime/devices/device.h"

#include <algorithm>

namespace mekong::cluster {

/// It lives as long as the process.
class Workload {
public:
  /// A GPU leaves cores free, and should get its commands early, so then this does nothing.
  Workload(Link& link, const Devices& devices) : link_(link) {
    const auto is_cpu = [](const auto& device) { return device->traits().kind == DeviceKind::cpu; };
    if (devices.empty() || !std::ranges::all_of(devices, is_cpu)) return;
    for (const auto& device : devices) batches_[&device->compute_queue()] = 0;
    link.count_idle_devices(std::ssize(devices) - 1);
  }

  /// For the thread that submits, after a batch of work.
  void end_batch() {
    for (auto& [queue, batches] : batches_) {
      if (queue->reached(queue->mark().ticket)) continue;
      if (batches++ == 0) link_.count_idle_devices(-1);
      queue->call([this, &unfinished = batches] {
        if (--unfinished == 0) link_.count_idle_devices(1);
      });
    }
  }

private:
  Link& link_;
  std::map<Queue*, std::atomic<unsigned>> batches_;
};

} // namespace mekong::cluster
