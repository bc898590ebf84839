// One machine at one device count, as mekc-predict passes it to the program and to the simulator.
#pragma once

#include "runtime/prediction/recording.h"
#include "runtime/support/speed.h"

#include <cstdint>
#include <map>
#include <string>

namespace mekong::prediction {

/// docs/prediction.md explains the figures. Each node is one rank.
struct Job {
  std::string name;
  std::string simulator; ///< The path of mekc-simulate.
  bool has_gpus = true;
  bool has_peer_atomics = false; ///< Between the devices of a node.
  int devices = 1, devices_per_node = 1;
  std::int64_t memory_bytes = 0;
  unsigned multiprocessors = 1;
  double lanes = 1; ///< A kernel with fewer threads leaves some of a device idle.
  DeviceSpeed speed;
  double host_bytes_per_second = 1;
  double submit_seconds = 0, fence_seconds = 0;    ///< Of a node's host, for its own devices.
  double command_seconds = 0, message_seconds = 0; ///< Of the first node's, for other nodes.

  bool runs_kernels = true;
  std::uint64_t first_launches = 0; ///< So many run all the same.
  bool fills_results = false;       ///< Downloads that would be all zeros are not.
  std::uint64_t max_launches = 0;   ///< The program is ended after so many, unless this is 0.
  std::map<std::string, double> kernel_factors; ///< By which their estimated times are multiplied.

  /// A roofline: the longest of a launch's arithmetic, its memory, and the link to the host's.
  /// Threads wait for what they access on a peer, so that time is added.
  double work_seconds(const Operation& launch, bool is_beside_others = false) const;
  /// The host, whose place is negative, is on node 0.
  int node_of(int place) const { return place < 0 ? 0 : place / devices_per_node; }
  int nodes() const { return node_of(devices - 1) + 1; }
};

/// Throws std::runtime_error, naming the file.
Job read_job(const std::string& path);

} // namespace mekong::prediction
