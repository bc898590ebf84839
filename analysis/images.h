// The values that an index takes within one partition, in the model's form.
#pragma once

#include "analysis/model.h"
#include "analysis/subscripts.h"

#include <climits>

namespace mekc::analysis {

struct ImageRequest {
  Polynomial index;
  isl::set region;
  Purpose purpose = Purpose::read;
  /// The region has no point that does not execute, and the image is of a write that always lands.
  bool certain = false;
  /// Whether the region is exact, so that a missing bound is a matter of the launch's values alone.
  bool exact = false;
  unsigned access = UINT_MAX; ///< Only reads with a lower id have been reported by then.
  std::string name = "value"; ///< Of the map's range.
};

/// Nothing if no launch has a useful bound.
std::optional<std::vector<Image>> images_of(const ImageRequest& request, Symbols& symbols,
                                            Constraints& constraints);

} // namespace mekc::analysis
