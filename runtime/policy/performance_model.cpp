#include "runtime/policy/performance_model.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace mekong {

void Samples::add(double value) {
  if (values_.size() == capacity) values_.erase(values_.begin());
  values_.push_back(value);
  std::array<double, capacity> sorted{};
  std::ranges::partial_sort_copy(values_, sorted);
  median_ = sorted[(values_.size() - 1) / 2];
}

int size_class(double operations) { return std::ilogb(std::max(operations, 1.0)) / 2; }

} // namespace mekong
