// Keeps each device within its memory, by evicting the least recently used pages to the host.
#pragma once

#include "runtime/execute/executor.h"

#include <unordered_map>

namespace mekong {

class Pager {
public:
  using Allocations = std::span<const SharedAllocation>;

  Pager(const Devices& devices, AddressSpace& memory, Executor& executor)
      : memory_(memory), executor_(executor), last_uses_(devices.size()), kernels_(devices.size()) {
  }

  Offset limit(Place device) const { return memory_.arena().limit(device_index(device)); }
  std::uint64_t evictions() const { return memory_.arena().evictions(); }
  /// Backs a plan's memory if that needs no eviction.
  bool try_prepare(const Plan& plan, Allocations allocations);
  /// Likewise, for the plan of a launch with this division.
  bool try_prepare(const Plan& plan, const Division& division, std::span<const Place> devices,
                   Allocations allocations);
  /// Likewise for all of one allocation, at which a driver looks when it makes a texture.
  bool try_map(const SharedAllocation& allocation, Place device) {
    return try_prepare({.residencies = {{{0, device}, allocation->bounds.padded}}},
                       {&allocation, 1});
  }
  /// The memory that `device` needs for one part, in whole pages.
  Offset bytes_for(const Part& part, Place device, Allocations allocations) const;
  /// Whether each device can hold its part, and what it needs for merging.
  bool fits(const Division& division, std::span<const Place> devices,
            Allocations allocations) const;
  /// Whether one device can hold a part if it maps the host's memory for the rest.
  bool fits_with_host(const Part& part, Place device, Allocations allocations) const {
    return bytes_for(part, device, allocations) <=
           memory_.arena().spilling_limit(device_index(device));
  }
  /// Backs all that a division which fits needs. This waits for the work on what it evicts, and
  /// changes trackers, so the plan must be made afterwards. If a device refuses even so, it throws.
  /// `follows_wave` says that only the previous such division has been launched since that call.
  void make_room(const Division& division, std::span<const Place> devices, Allocations allocations,
                 bool follows_wave);
  /// Whether a launch of the plan that keeps `noted_at` should be passed to `note_use`.
  bool wants_note(std::uint64_t& noted_at);
  void note_use(const Division& division, std::span<const Place> devices, Allocations allocations);

  /// Gives the host a current copy of these bytes, unless they are undefined or filled.
  void copy_to_host(const SharedAllocation& allocation, const Region& bytes);

private:
  Region pages_of(const Part& part, Place device, Allocations allocations) const;
  Offset merge_bytes(const Division& division, unsigned part, Place device) const;
  /// Takes back the host's pages from a device that does not need them for this part. Otherwise it
  /// backs the part with their help, and returns true.
  bool try_spill(const Part& part, Place device, Allocations allocations);
  /// The least recently used pages, which may be fewer than are wanted.
  Region choose_victims(std::size_t device, const Region& pinned, Offset wanted) const;
  /// Notes that the next kernels of a device stay within these pages.
  void note_wave(Place device, const Region& pages);
  /// Starts to save what only these pages hold. If the device is to lose them, they are free once
  /// the result is reached.
  Frontier write_back(Place device, const Region& pages, bool loses_them);
  void save(const SharedAllocation& allocation, const Tracker::Holdings& sources, Tracker after);

  AddressSpace& memory_;
  Executor& executor_;
  /// For each device, when each granule of the arena was last used.
  std::vector<std::unordered_map<Offset, std::uint64_t>> last_uses_;
  std::uint64_t clock_ = 0;

  /// A kernel may read a little beyond its own allocations, so replicas do not know all of its
  /// pages.
  struct Kernels {
    RecentUses<Frontier> by_pages;
    std::optional<Region> unmarked; ///< The pages of those that it lacks, if they are known.
  };
  std::vector<Kernels> kernels_; ///< For each device.
};

} // namespace mekong
