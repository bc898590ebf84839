// Questions about integers in memory, on whose answers footprints may rest.
#pragma once

#include "runtime/regions/region.h"

namespace mekong {

/// Inclusive.
struct ValueRun {
  long long first = 0, last = 0;
  bool operator==(const ValueRun&) const = default;
};

/// Inclusive.
struct ValueRange {
  long long lowest = 0, highest = 0;
  /// If there are wide gaps between the values, the ascending runs in which they all lie.
  std::vector<ValueRun> runs{};
  bool operator==(const ValueRange&) const = default;
};

/// The integers in some bytes of an allocation.
struct Integers {
  Region bytes;
  unsigned width = 4; ///< 1, 2, 4 or 8. Each is aligned to it.
  bool is_signed = true;
  /// Without their range, the launch would gather all allocations. Any bounds on them are worth a
  /// scan then, and bounds that stay the same from launch to launch are worth more than tight ones.
  bool are_vital = false;
  bool operator==(const Integers&) const = default;
};

/// A question that a footprint asked, and the answer that it got.
struct Reading {
  unsigned allocation = 0;
  Integers integers;
  std::optional<ValueRange> range;
};

/// What an allocation holds before the launch, or nothing if that is not known.
using ValueSource = std::function<std::optional<ValueRange>(unsigned allocation, const Integers&)>;

} // namespace mekong
