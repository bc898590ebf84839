// Nominal speeds, which cost estimates start from until there are measurements.
#pragma once

namespace mekong {

struct LinkSpeed {
  double seconds = 0; ///< For a transfer of nothing.
  double bytes_per_second = 1;

  double time_for(double bytes) const { return seconds + bytes / bytes_per_second; }
};

struct DeviceSpeed {
  double operations_per_second = 1; ///< As `KernelModel::work` counts them.
  double bytes_per_second = 1;      ///< Of its own memory.
  double launch_seconds = 0;        ///< For an empty kernel.
  LinkSpeed to_host, to_peer;       ///< Within its rank.
  LinkSpeed to_other_rank;
};

} // namespace mekong
