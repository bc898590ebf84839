// Cuts boxes into the pieces that one call of the driver can move.
#pragma once

#include "runtime/devices/queue.h"

#include <limits>

namespace mekong::gpu {

struct PieceLimits {
  static constexpr Offset none = std::numeric_limits<Offset>::max();
  /// How many bytes from an address a piece may span.
  using Room = std::function<Offset(Address)>;

  Room from, to; ///< Empty where there is no limit.
  Offset bytes = none;
  Offset pitch = none;
  bool has_slices = true;
};

/// Appends few pieces that cover `box`, whose offsets are addresses. The slices of a piece lie a
/// whole number of rows apart, and a piece with one row has one slice.
void cut(BoxCopy box, const PieceLimits& limits, std::vector<BoxCopy>& pieces);

} // namespace mekong::gpu
