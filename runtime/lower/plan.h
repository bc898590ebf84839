// What to do for one launch, copy or fill, as plain data. Allocations appear as indices into a list
// that the caller keeps, and offsets count from the start of the padded allocation.
#pragma once

#include "runtime/coherence/tracker.h"
#include "runtime/operations/footprint.h"

#include <mekong/kernel_model.h>

#include <memory>
#include <span>

namespace mekong {

/// Trackers are immutable once shared, so that a cached plan recognises its state by address.
using SharedTracker = std::shared_ptr<const Tracker>;
/// One for each of the caller's allocations.
using Trackers = std::span<const SharedTracker>;

/// One place's copy of one allocation.
struct Site {
  unsigned allocation = 0;
  Place place = Place::home;
  bool operator==(const Site&) const = default;
};

/// The bytes that these copies write.
inline Region target_region(std::span<const BoxCopy> copies) {
  if (copies.size() == 1) return Region(Box{copies[0].shape, copies[0].to});
  std::vector<Region> regions;
  regions.reserve(copies.size());
  for (const BoxCopy& copy : copies) regions.emplace_back(Box{copy.shape, copy.to});
  return Region::union_of(std::move(regions));
}

inline Region region_of(std::span<const Box> boxes) {
  if (boxes.size() == 1) return Region(boxes[0]);
  return Region::union_of(std::vector<Region>(boxes.begin(), boxes.end()));
}

/// A smaller transfer takes less time than the events that tie another lane to the kernels.
inline constexpr Offset min_queued_apart_bytes = 1 << 20;

struct Transfer {
  Site from, to;
  std::vector<BoxCopy> boxes;
  Offset bytes() const {
    Offset total = 0;
    for (const BoxCopy& box : boxes) total += box.shape.bytes();
    return total;
  }
  Region target() const { return target_region(boxes); }
  bool operator==(const Transfer&) const = default;
};

/// Copies `bytes` of one allocation to the same offsets in another place.
inline Transfer transfer_of(unsigned allocation, Place from, Place to, const Region& bytes) {
  Transfer transfer{{allocation, from}, {allocation, to}};
  const std::vector<Box> boxes = bytes.boxes();
  transfer.boxes.reserve(boxes.size());
  for (const Box& box : boxes) transfer.boxes.push_back({box.shape, box.layout, box.layout});
  return transfer;
}

struct Fill {
  Site site;
  std::uint8_t value = 0;
  std::vector<Box> boxes;
  bool operator==(const Fill&) const = default;
};

/// Blocks that one device runs.
struct SubLaunch {
  struct Operand {
    unsigned allocation;
    bool written;
    /// Set if it lies on another device of the same rank, where the kernel accesses it. All
    /// sub-launches of a plan may write one replica at once, and later work follows them all.
    std::optional<Place> place{};
  };
  Place place_of(const Operand& operand) const { return operand.place.value_or(device); }

  Place device = Place::home;
  Partition blocks{};
  std::vector<Operand> operands;
  unsigned part = 0; ///< The part of the division that they belong to.
  /// Their footprint, if it is independent of the plan's transfers, so that they start at once.
  const Part* interior = nullptr;
};

/// What the sender's sub-launch changes in these boxes goes into the owner's copy.
struct Merge {
  unsigned allocation = 0;
  Place sender = Place::home, owner = Place::home;
  MergeRule rule;
  std::vector<Box> boxes;
  bool operator==(const Merge&) const = default;
};

/// Bytes that must have memory behind them.
struct Residency {
  Site site;
  Region bytes;
};

/// Transfers and fills see the state before the plan, and are independent of each other.
/// Sub-launches follow them, and are independent of each other too. Merges come last, in order.
struct Plan {
  std::vector<Residency> residencies;
  std::vector<Transfer> transfers;
  std::vector<Fill> fills;
  std::vector<SubLaunch> launches; ///< One for each part, and then any further ones.
  std::vector<Merge> merges;
  /// For each allocation, the bytes whose value may change. If it is empty, any may.
  std::vector<Region> written;
  std::vector<SharedTracker> after; ///< The state of each allocation once it has run.
  /// If there are any, these plans run instead, one after another. The rest only sums them up.
  std::vector<Plan> turns;
};

/// Whether a sub-launch has an operand on another device.
inline bool shares_replicas(const Plan& plan) {
  for (const SubLaunch& launch : plan.launches)
    for (const SubLaunch::Operand& operand : launch.operands)
      if (launch.place_of(operand) != launch.device) return true;
  return false;
}

} // namespace mekong
