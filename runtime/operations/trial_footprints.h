// What a trial of one launch has seen its blocks touch.
#pragma once

#include "runtime/regions/region.h"

#include <mekong/kernel_model.h>

#include <vector>

namespace mekong {

struct TrialFootprints {
  std::vector<Partition> tiles; ///< Together they are the whole grid.
  /// For each allocation, a superset of what each tile touches. Empty if that was not recorded.
  std::vector<std::vector<Region>> touched;

  bool covers(unsigned allocation) const { return !touched[allocation].empty(); }

  Region touched_by(const Partition& blocks, unsigned allocation) const {
    std::vector<Region> regions;
    for (std::size_t tile = 0; tile < tiles.size(); ++tile) {
      bool meets = true;
      for (int axis = 0; axis < 3; ++axis)
        meets &= tiles[tile].first[axis] < blocks.end[axis] &&
                 blocks.first[axis] < tiles[tile].end[axis];
      if (meets) regions.push_back(touched[allocation][tile]);
    }
    return Region::union_of(std::move(regions));
  }
};

} // namespace mekong
