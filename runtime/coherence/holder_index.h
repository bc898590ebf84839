// Finds the places that may hold some bytes, without asking each of a thousand.
#pragma once

#include "runtime/regions/region.h"
#include "runtime/support/place.h"

#include <algorithm>
#include <bit>
#include <map>

namespace mekong {

/// A tree of hulls over the places, in their order.
class HolderIndex {
public:
  explicit HolderIndex(const std::map<Place, Region>& holdings)
      : leaves_(std::bit_ceil(holdings.size())), hulls_(2 * leaves_) {
    places_.reserve(holdings.size());
    for (const auto& [place, region] : holdings) {
      hulls_[leaves_ + places_.size()] = region.hull();
      places_.push_back(place);
    }
    for (std::size_t node = leaves_ - 1; node > 0; --node) {
      const ByteRange a = hulls_[2 * node], b = hulls_[2 * node + 1];
      hulls_[node] =
          b.size() == 0 ? a : ByteRange{std::min(a.begin, b.begin), std::max(a.end, b.end)};
    }
  }

  /// The devices whose holdings' hulls meet `range`, the nearest to `reader` first. If
  /// there are more than `most`, any so many of them.
  std::vector<Place> devices_near(Place reader, ByteRange range,
                                  std::size_t most = SIZE_MAX) const {
    std::vector<Place> found;
    collect(1, range, most, found);
    const auto distance = [&](Place place) {
      const int step = static_cast<int>(place) - static_cast<int>(reader);
      return step < 0 ? 1 - 2 * step : 2 * step;
    };
    std::ranges::sort(found, {}, distance);
    return found;
  }

  /// What any place holds. The holdings must be those that the index was made from.
  const Region& anywhere(const std::map<Place, Region>& holdings) const {
    if (anywhere_) return *anywhere_;
    std::vector<Region> all;
    all.reserve(holdings.size());
    for (const auto& [place, region] : holdings) all.push_back(region);
    return anywhere_.emplace(Region::union_of(std::move(all)));
  }

private:
  void collect(std::size_t node, ByteRange range, std::size_t most,
               std::vector<Place>& found) const {
    const ByteRange hull = hulls_[node];
    if (found.size() == most || std::max(hull.begin, range.begin) >= std::min(hull.end, range.end))
      return;
    if (node < leaves_) {
      collect(2 * node, range, most, found);
      collect(2 * node + 1, range, most, found);
    } else if (const Place place = places_[node - leaves_]; place != Place::host) {
      found.push_back(place);
    }
  }

  std::size_t leaves_;
  std::vector<ByteRange> hulls_; ///< Node 1 is the root, and `2n` and `2n + 1` are below `n`.
  std::vector<Place> places_;
  mutable std::optional<Region> anywhere_;
};

} // namespace mekong
