// The one parameter of the kernels in merge_kernels.cu.
#pragma once

#include "runtime/regions/box.h"

#include <mekong/kernel_model.h>

namespace mekong::gpu {

/// The part of `Changes` that one launch works on, with one thread for each element. Threads count
/// from the multiple of 32 at or below `first`, so that a warp has one word of the mask.
struct MergeStep {
  static constexpr int max_boxes = 48, max_patches = 8;
  static constexpr unsigned block_threads = 256;

  struct NumberedBox {
    Offset first; ///< The number of its first element.
    Offset columns, rows;
    Offset address, row_pitch, slice_pitch;
  };

  AccessKind operation;
  NumberKind number;
  unsigned width;
  bool is_atomic, keeps_denormals;
  int box_count;
  std::uint64_t identity;
  Offset first, end;
  int patch_count;
  Offset baseline, patches[max_patches]; ///< Addresses.
  Offset values_offset;                  ///< Within each patch.
  NumberedBox boxes[max_boxes];
};

} // namespace mekong::gpu
