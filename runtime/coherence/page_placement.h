// Decides where the pages of one managed allocation go, from the footprints of launches. The driver
// keeps the memory coherent, so what this believes may be wrong at no cost but time.
#pragma once

#include "runtime/coherence/tracker.h"

#include <driver_types.h>

#include <span>

namespace mekong {

/// What one device's blocks do to the allocation.
struct DeviceUse {
  Place device = Place::home;
  Region needs, writes;
  bool operator==(const DeviceUse&) const = default;
};

/// Whether the devices would have to share much of the pages that they write.
bool shares_written_pages(std::span<const DeviceUse> uses);

class PagePlacement {
public:
  static constexpr Offset page_bytes = 4096;

  struct Advice {
    cudaMemoryAdvise advice;
    Place place;
    Region pages;
  };
  struct Prefetch {
    Place from, to; ///< The same, for pages that are believed to be there or to hold nothing yet.
    Region pages;
  };
  /// Bytes that a kernel uses where they lie.
  struct RemoteAccess {
    Place user, holder;
    Offset bytes;
  };
  /// To be done in this order.
  struct Steps {
    std::vector<Advice> advice;
    std::vector<Prefetch> prefetches;
    std::vector<RemoteAccess> remote_accesses;
  };

  /// `maps_peers` says that each device can use pages on all others without moving them.
  PagePlacement(ByteRange payload, bool maps_peers)
      : all_(Region(payload).rounded_to(page_bytes).hull()), maps_peers_(maps_peers) {}

  /// Pages that one device uses move there. Those that several read are copied to each, unless
  /// they are only a halo. The rest stays with one of its users, and the others map it.
  Steps place(std::span<const DeviceUse> uses);
  /// Brings the pages of `bytes` to one place.
  Steps gather(const Region& bytes, Place place);
  /// Those that no device holds go where they have been, or else in equal bands to the first
  /// `devices`. With `insists`, the others are prefetched too, in case the host has taken them.
  Steps spread(const Region& bytes, std::size_t devices, bool insists);
  /// Divides `bytes` among the devices that hold them. The home device gets all others.
  Tracker::Holdings holders_of(const Region& bytes) const;
  Region on_devices() const;
  Offset bytes_held_by(Place device) const { return believed_.held_by(device).size(); }

  /// The host has probably touched them.
  void note_host_access(const Region& bytes);
  /// `device` has written them, where they lie.
  void note_write(Place device, const Region& bytes);
  /// The program's own advice, which `place` then respects.
  void set_read_mostly(const Region& bytes, bool is_set);
  void set_preferred(const Region& bytes, bool on_host);

private:
  /// Footprints that need no further prefetch or advice.
  struct Settled {
    std::vector<DeviceUse> uses;
    std::vector<RemoteAccess> remote_accesses;
  };

  Region pages_of(const Region& bytes) const { return bytes.rounded_to(page_bytes) & all_; }
  void stop_copying(const Region& contended, const Region& written, Steps& steps);
  void keep_on_host(const Region& pages, Steps& steps);
  /// `needed` are those whose contents matter.
  void prefetch(const Region& pages, const Region& needed, Place to, Steps& steps);
  void advise_on(const DeviceUse& use, const Region& pages, Steps& steps);

  ByteRange all_;
  bool maps_peers_;
  Tracker believed_;                     ///< Pages that are nowhere have not been used yet.
  Tracker::Holdings preferred_, mapped_; ///< The advice that has been given.
  Region copied_;                        ///< Read-mostly, by the program's advice or by ours.
  Region never_copied_, on_host_;
  std::vector<Settled> settled_;
};

} // namespace mekong
