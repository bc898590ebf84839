// A grid-stride loop over the rows of a padded array gives each part a comb whose teeth are not
// quite even, with the other parts' teeth between them. Each would be planned and copied by itself.
// Even a regular comb around them would cut across the rows in which other kernels leave the array.
#pragma once

#include "runtime/regions/box.h"

#include <algorithm>

namespace mekong {

/// Tells from the first lattices of a read whether it is such a comb.
class CombDetector {
public:
  /// Takes the hull of the next lattice, and the number of irregular pieces so far. Those may yet
  /// join up, so `count_teeth` is asked at last how many boxes they come to.
  template <class CountTeeth>
  bool finds_comb(ByteRange next, std::size_t pieces, const CountTeeth& count_teeth) {
    constexpr std::size_t sample = 96;
    // Any link moves a narrower gap sooner than its tooth is planned, rehearsed and copied.
    constexpr Offset widest_gap = 1 << 20;
    if (++lattices_ > sample) return false;
    if (lattices_ == 1) hull_ = next;
    hull_ = {std::min(hull_.begin, next.begin), std::max(hull_.end, next.end)};
    covered_ += next.size();
    const auto is_comb = [&](std::size_t teeth) {
      return 4 * teeth > sample && 4 * covered_ < 3 * hull_.size() &&
             hull_.size() - covered_ < Offset(teeth) * widest_gap;
    };
    return lattices_ == sample && is_comb(pieces) && is_comb(count_teeth());
  }

private:
  std::size_t lattices_ = 0;
  ByteRange hull_;
  Offset covered_ = 0;
};

} // namespace mekong
