#pragma once

#include <cmath>

namespace mekong {

/// What a GPU's atomic addition leaves in global memory: it takes denormals for zeros.
inline float flushed_sum(float one, float other) {
  const auto flush = [](float number) {
    return std::fpclassify(number) == FP_SUBNORMAL ? std::copysign(0.0F, number) : number;
  };
  return flush(flush(one) + flush(other));
}

} // namespace mekong
