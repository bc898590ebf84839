// What the engine keeps about the driver's managed memory.
#pragma once

#include "runtime/coherence/page_placement.h"

#include <algorithm>
#include <utility>

namespace mekong {

/// Of all such memory, by what has been prefetched. The driver's own moves are not seen.
struct ManagedTotals {
  explicit ManagedTotals(std::size_t devices) : held(devices), peak(devices) {}

  Offset prefetched = 0, remote = 0;
  std::vector<Offset> held, peak; ///< By device.
};

/// Of one allocation.
class ManagedPages {
public:
  ManagedPages(PagePlacement initial, ManagedTotals& totals)
      : placement(std::move(initial)), totals_(totals), counted_(totals.held.size()) {}

  /// Brings the totals up to date with what the devices hold of it.
  void count() {
    for (std::size_t device = 0; device < counted_.size(); ++device) {
      const Offset now = placement.bytes_held_by(device_place(device));
      totals_.held[device] += now - std::exchange(counted_[device], now);
      totals_.peak[device] = std::max(totals_.peak[device], totals_.held[device]);
    }
  }

  PagePlacement placement;
  std::uint64_t waits = 0; ///< How often the program had waited when it was last placed.
  bool is_spread = false;  ///< The prefetcher lists it as having pages beyond the home device.

private:
  ManagedTotals& totals_;
  std::vector<Offset> counted_;
};

} // namespace mekong
