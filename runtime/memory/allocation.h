#pragma once

#include "runtime/lower/plan.h"
#include "runtime/memory/known_values.h"
#include "runtime/memory/replica.h"
#include "runtime/operations/footprint.h"
#include "runtime/policy/usage.h"

#include <optional>

namespace mekong {

namespace insight {
struct ArrayRecord;
}

class ManagedPages;

enum class MemoryKind {
  device,   ///< In the arena.
  symbol,   ///< A `__device__` or `__constant__` variable, wherever each device's module put it.
  pageable, ///< The program's own memory, for the length of one copy.
  // Host memory, at one address for the host and all devices. It has no tracker.
  pinned,
  managed,
};

struct Allocation {
  MemoryKind kind = MemoryKind::device;
  Address base = 0; ///< Of offset 0, as the program sees it.
  AllocationBounds bounds;
  SharedTracker tracker;         ///< Null for host memory.
  std::vector<Replica> replicas; ///< One for each device, if it is tracked.
  /// Where `Place::host` is. For a tracked allocation this is the snapshot of uploads, if any wait.
  std::optional<Replica> host;
  Offset spacing = 0; ///< The unused addresses that follow its gap in the arena.
  bool freed = false;
  bool is_retired = false; ///< The program has freed it, and a pool keeps it.
  bool is_blank = false; ///< The direct path has cleared it, and no copy or fill has changed that.
  bool is_gathered = false; ///< See `AddressSpace::scattered`.
  unsigned releases = 0;    ///< How often its stale pages have been released.
  KnownValues values{};
  Usage usage{};
  insight::ArrayRecord* record = nullptr; ///< Set by `Report`, if the run is observed.

  std::shared_ptr<ManagedPages> pages{}; ///< Set for the driver's managed memory.
  /// Of host memory; see host_views.h.
  std::shared_ptr<Allocation> in_place_view{}, lent_view{};
  Allocation* original = nullptr; ///< Set for a view, and valid until that is `freed`.

  Address pointer() const { return base + bounds.payload.begin; }
  Replica& replica(Place place) {
    return place == Place::host ? *host : replicas[device_index(place)];
  }
};

using SharedAllocation = std::shared_ptr<Allocation>;

} // namespace mekong
