// Which places hold a current copy of which bytes of one allocation.
#pragma once

#include "runtime/regions/region.h"
#include "runtime/support/place.h"

#include <cstdint>
#include <map>
#include <vector>

namespace mekong {

class HolderIndex;

/// A byte may be current in any number of places, and may also be known to equal a fill value.
/// One that is neither is undefined, and reads as zero so that results never depend on placement.
class Tracker {
public:
  using Holdings = std::map<Place, Region>;
  using Fills = std::map<std::uint8_t, Region>;

  /// Disjoint parts of a region: those to copy from some place, and those to fill with a value.
  struct Sources {
    Holdings copies;
    Fills fills;
  };

  const Holdings& holdings() const { return holdings_; }
  const Region& held_by(Place place) const;
  /// Where `reader` should get `region`. Fills come first, as they cost no transfer; then the
  /// nearest devices; then the host.
  Sources sources(Region region, Place reader) const;
  /// How many bytes of `region` would have to travel for `reader` to hold it.
  Offset bytes_to_fetch(const Region& region, Place reader) const;

  /// Every copy of `region` becomes stale.
  void invalidate(const Region& region);
  /// `place` has received the current contents of `region`.
  void record_copy(Place place, const Region& region);
  void record_write(Place place, const Region& region);
  void record_fill(std::uint8_t value, const Region& region);
  /// `place` loses its copy of `region`. Returns the bytes of it that are now current nowhere.
  Region forget(Place place, const Region& region);
  /// Forgets the host's copy if devices hold all of it.
  void drop_redundant_host_copy();
  bool has_redundant_host_copy() const;
  /// The bytes of `region` in all places and fills together.
  Offset bytes_held_of(const Region& region) const;

  std::size_t complexity() const;
  std::string to_string() const;
  bool operator==(const Tracker& other) const {
    return fills_ == other.fills_ && holdings_ == other.holdings_;
  }

private:
  Holdings holdings_; ///< No region here or in `fills_` is empty.
  Fills fills_;
  /// Made when a search is long. Any change to the holdings drops it.
  mutable std::shared_ptr<const HolderIndex> index_;
  /// A hint: the hull of what only the host held, when that was last worked out.
  mutable ByteRange unneeded_;
};

} // namespace mekong
