// Turns a plan into an instruction graph. Lowering never waits, and never touches a device.
#pragma once

#include "runtime/graph/graph.h"
#include "runtime/lower/plan.h"
#include "runtime/operations/footprint.h"

namespace mekong::lower {

/// What lowering knows about the machine.
struct Topology {
  struct Device {
    int rank = 0;
    bool is_gpu = false, memory_is_host_memory = false;
    /// For each kind of work, the first kind that the device serves with the same queue.
    std::array<LaneKind, lane_kinds.size()> lanes = lane_kinds;
    /// How much of its own memory it may use for patches that its peers read.
    Offset patch_room = 0;
  };

  const Device& operator[](Place place) const { return devices[device_index(place)]; }
  /// The host is rank 0.
  int rank_of(Place place) const { return place == Place::host ? 0 : (*this)[place].rank; }
  int ranks() const { return devices.back().rank + 1; }
  bool is_gpu(Place place) const { return place != Place::host && (*this)[place].is_gpu; }

  std::vector<Device> devices;
  /// Whether the first device's kernels can load from the second one's memory.
  std::function<bool(Place, Place)> loads_from = [](Place, Place) { return false; };
  bool spans_ranks = false, has_collectives = true;
};

struct Options {
  /// The footprints of the plan's division. Without them, a kernel may touch any of its operands'
  /// bytes.
  std::span<const Part> parts{};
  /// If set, the instructions of all other ranks are left out.
  std::optional<int> rank{};
  /// Launches move no data, which gives wrong results but shows what moving costs.
  bool skips_fetches = false;
};

graph::Graph lower(const Plan& plan, const Topology& topology, const Options& options = {});

/// The memory that one device needs for a plan's merges, beyond its replicas.
struct ScratchBytes {
  Offset on_device = 0, on_host = 0;
};

/// One for each device.
std::vector<ScratchBytes> scratch_for(std::span<const Merge> merges, const Topology& topology);

} // namespace mekong::lower
