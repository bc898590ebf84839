// Ways to cut a grid into boxes of blocks.
#pragma once

#include "runtime/operations/footprint.h"

namespace mekong {

/// The parts are all combinations of one range from each axis, with x changing fastest. The default
/// is the whole grid.
struct Cut {
  /// For each axis, the ascending blocks at which one range ends and the next begins.
  std::array<std::vector<unsigned>, 3> borders;
  unsigned margin = 0; ///< This many blocks on either side of each border belong to no part.

  Dimensions counts() const;
  unsigned parts() const;
  auto operator<=>(const Cut&) const = default;
};

/// `counts` ranges on each axis, which differ by at most one block. None is empty if no count
/// exceeds the grid's extent.
Cut even_cut(const Dimensions& grid, const Dimensions& counts);
/// Counts that cut one axis only.
Dimensions along(unsigned axis, unsigned count);
std::vector<Partition> partitions_of(const Dimensions& grid, const Cut& cut);

} // namespace mekong
