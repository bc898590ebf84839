// The one parameter of the kernel in collect_kernel.cuh.
#pragma once

#include "runtime/regions/box.h"

namespace mekong::gpu {

/// Each row of the grid copies one box. The boxes' offsets are addresses.
struct CollectStep {
  static constexpr int max_boxes = 48;
  static constexpr unsigned block_threads = 256;

  BoxCopy boxes[max_boxes];
};

} // namespace mekong::gpu
