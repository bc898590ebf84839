// What the scheduler remembers about one allocation.
#pragma once

#include "runtime/lower/plan.h"
#include "runtime/regions/recent_uses.h"

#include <algorithm>

namespace mekong {

class KernelProfile;
struct LayoutHistory;

/// When a result is expected to be ready, in seconds of a forecast.
struct Readiness {
  double time = 0;
  double critical_path = 0; ///< With any number of devices, each launch whole, and free transfers.

  void add(const Readiness& other) {
    time = std::max(time, other.time);
    critical_path = std::max(critical_path, other.critical_path);
  }
};

inline bool covers(const Readiness& later, const Readiness& earlier) {
  return later.time >= earlier.time && later.critical_path >= earlier.critical_path;
}

/// The longest of the recent launches that used an allocation. Its layout is the one to keep.
struct DominantUse {
  const KernelProfile* profile = nullptr;
  double seconds = 0;        ///< If it ran whole.
  std::uint64_t used_at = 0; ///< By the count of all launches.
  unsigned devices = 0;
};

struct Usage {
  Offset bytes = 0;             ///< Its size.
  std::uint64_t written_at = 0; ///< By the count of all launches.
  /// The kernel that wrote it last, and the layout in which it did. Null if none is known.
  const KernelProfile* writer = nullptr;
  LayoutHistory* writer_layout = nullptr;
  /// Where the latest launch that used it ran. No devices if there has been none.
  Place first_device = Place::home;
  unsigned devices = 0;
  std::vector<double>
      borders;            ///< Of the latest split launch that used it, as in a `Decomposition`.
  SharedTracker intended; ///< Where a launch that is about to follow will want it, if known.
  DominantUse dominant;
  RecentUses<Readiness> results;
};

} // namespace mekong
