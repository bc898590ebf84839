// Tiles that are filled through one flat index, as in `tile[i / width][i % width] = ...`.
#pragma once

#include "cpugen/warps/conflicts.h"

namespace mekc::cpugen::warps {

/// An access as it would be if the tile's rows had no padding, which takes the division out.
struct FlatAccess {
  /// Two accesses with one layout overlap just if their flat forms do.
  struct Layout {
    Polynomial start;
    std::int64_t width = 0, element_bytes = 0, padding_bytes = 0;
    bool rounds_to_zero = false;

    bool operator==(const Layout&) const = default;
  };

  Access access;
  Layout layout;
};

std::optional<FlatAccess> flatten(const Access& access, Polynomials& polynomials);

} // namespace mekc::cpugen::warps
