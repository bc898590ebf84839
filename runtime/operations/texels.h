// Which bytes lie under a texture's coordinates.
#pragma once

#include "runtime/regions/lattice.h"

namespace mekong {

/// A texture along its outermost axis: a sequence of texels, rows, slices or layers.
struct TexelRows {
  /// What becomes of a coordinate beyond the ends.
  enum class Beyond { clamp, wrap, mirror };

  Offset count = 0, bytes = 0; ///< Of them, and of each.
  bool is_normalised = false, is_filtered = false;
  Beyond beyond = Beyond::clamp;
  bool is_indivisible = false; ///< Any fetch needs all of it.
  /// The last is short, so an access that does not fit there is clamped into the one before.
  bool is_ragged = false;
};

/// Adds what fetches may read whose coordinates, in `texel_units`, are `offset + Σ i × stride`.
/// The texture's first byte lies at `start`.
void add_texels(LatticeUnion& touched, const TexelRows& rows, Offset start, Offset offset,
                std::span<const Repeat> repeats);

} // namespace mekong
