// What one sub-launch may touch, for devices that can verify it.
#pragma once

#include "runtime/devices/changes.h"
#include "runtime/regions/region.h"

#include <array>

namespace mekong {

struct AccessLimits {
  /// One allocation. Offsets count from `base`, its address on the device.
  struct Extent {
    std::string name;
    Address base = 0;
    ByteRange padded, payload;
    Region readable, writable;
  };

  std::string kernel;
  std::array<unsigned, 3> first_block{}; ///< Where the launched grid lies in the whole one.
  std::vector<Extent> extents;           ///< Ascending.
};

} // namespace mekong
