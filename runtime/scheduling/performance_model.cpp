#include "runtime/scheduling/performance_model.h"

#include <algorithm>
#include <cmath>

namespace mekong {

void Samples::add(double value) {
  if (values_.size() == capacity) values_.erase(values_.begin());
  values_.push_back(value);
  std::vector<double> sorted = values_;
  std::ranges::sort(sorted);
  median_ = sorted[(sorted.size() - 1) / 2];
}

int size_class(double operations) { return std::ilogb(std::max(operations, 1.0)) / 2; }

} // namespace mekong
