// What the environment asks of the runtime.
#pragma once

#include "runtime/support/log.h"

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace mekong {

enum class SplitMode { by_cost, always, never };
enum class DeviceKind { gpu, cpu };

/// The items of MECLUSTER.
struct ClusterSettings {
  bool off = false, patient = false, isolate = false, direct = false, uncompressed = false;
};

/// One item of MEDEVICES.
struct DeviceRequest {
  DeviceKind kind = DeviceKind::cpu;
  std::optional<unsigned> count;
  bool operator==(const DeviceRequest&) const = default;
};

struct Settings {
  std::vector<DeviceRequest> devices; ///< Empty if the user did not choose.
  /// How many devices CUDA_VISIBLE_DEVICES names, if it is set.
  std::optional<unsigned> visible_devices;
  SplitMode split = SplitMode::by_cost;
  ClusterSettings cluster;
  Topic log_level = Topic::always;
  bool no_transfers = false;
  bool no_patterns = false;
  bool no_peers = false;
  bool check = false;
  bool verify = false;                    ///< Each instruction graph is searched for races.
  std::optional<std::int64_t> memory_cap; ///< In bytes, for each device.
  std::string models_path;                ///< Where measurements are kept. Empty if they are not.
  std::string report_path, trace_path;
  std::string checkpoint_folder; ///< If it is set, a job outlasts lost ranks.
  std::string prediction_job;    ///< If it is set, the devices are only described.
};

/// The value of a variable, or null.
using Environment = std::function<const char*(const char*)>;

/// Throws std::invalid_argument, naming the variable and what it accepts.
Settings read_settings(const Environment& environment);

} // namespace mekong
