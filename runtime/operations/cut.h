// Ways to cut a grid into boxes of blocks.
#pragma once

#include "runtime/operations/footprint.h"

namespace mekong {

/// Its boxes are all combinations of one range from each axis, with x changing fastest. The default
/// is the whole grid.
struct Cut {
  /// For each axis, the ascending blocks at which one range ends and the next begins.
  std::array<std::vector<unsigned>, 3> borders;
  unsigned margin = 0; ///< This many blocks on either side of each border belong to no part.
  /// If only one axis is cut, the part that each range is dealt to. Every part has at least one.
  /// If this is empty, each box is a part.
  std::vector<unsigned> owners{};

  /// The parts along each axis.
  Dimensions counts() const;
  unsigned parts() const;
  auto operator<=>(const Cut&) const = default;
};

/// How dealing one kernel's blocks to their data has fared.
struct Dealing {
  Offset bytes_like_a_launch = 1; ///< They move in the time that one more launch takes.
  unsigned failures = 0;          ///< Of the latest searches.
  std::uint64_t chances_to_pass = 0;
};

/// `counts` ranges on each axis, which differ by at most one block. None is empty if no count
/// exceeds the grid's extent.
Cut even_cut(const Dimensions& grid, const Dimensions& counts);
/// Counts that cut one axis only.
Dimensions along(unsigned axis, unsigned count);
/// The axis with the most parts.
unsigned main_axis(const Dimensions& counts);
/// The boxes.
std::vector<Partition> partitions_of(const Dimensions& grid, const Cut& cut);

} // namespace mekong
