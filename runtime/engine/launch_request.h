#pragma once

#include "runtime/planner/footprint.h"

namespace mekong {

/// A launch as the program made it.
struct LaunchRequest {
  const void* kernel = nullptr; ///< The host address of the original kernel.
  Dimensions grid{}, block{};
  std::size_t dynamic_shared_bytes = 0;
  const void* const* arguments = nullptr;
  bool cooperative = false;
};

} // namespace mekong
