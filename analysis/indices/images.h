// The values that an index takes within one partition, in the model's form.
#pragma once

#include "analysis/indices/subscripts.h"
#include "analysis/model/model.h"

#include <array>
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

/// Remembers its results, because the taps of a stencil differ only in their offsets.
class ImageFinder {
public:
  /// Nothing if no launch has a useful bound.
  using Result = std::optional<std::vector<Image>>;
  /// For each axis, what holds of a partition's blocks and of its threads. Null until it is needed.
  using PartitionFacts = std::array<std::pair<isl::set, isl::set>, 3>;

  ImageFinder(Symbols& symbols, Constraints& constraints)
      : symbols_(symbols), constraints_(constraints) {}

  Result find(ImageRequest request);

private:
  using Key = std::tuple<Polynomial, Purpose, bool, bool, unsigned, std::string>;

  isl::set within_run(const Polynomial& index);

  Symbols& symbols_;
  Constraints& constraints_;
  PartitionFacts given_;
  std::map<Key, std::vector<std::pair<isl::set, Result>>> known_;
};

} // namespace mekc::analysis
