// Splits an index into subscripts, each with a stride of its own: `y * n + x` into `[y][x]`.
// No subscript has to stay within its row, so any split is right, and a good one is compact.
#pragma once

#include "analysis/indices/constraints.h"

#include <vector>

namespace mekc::analysis {

struct Subscript {
  Affine value;
  Polynomial stride;
  Polynomial step = Integer(1);
};

enum class Purpose {
  read,
  write, ///< Precision is worth more, because overlapping writes are costly.
  range, ///< Only the extremes matter.
};

/// The variable part of `index` as `Σ stride × value / step`, in the order to scan them.
std::vector<Subscript> find_subscripts(const Polynomial& index, const isl::set& region,
                                       Purpose purpose, Symbols& symbols, Constraints& constraints);

} // namespace mekc::analysis
