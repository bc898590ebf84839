#pragma once

#include "tests/stand_in/stand_in.h"

namespace stand_in {

/// In bytes and rows.
struct Extent {
  std::size_t width, rows = 1, slices = 1;
};

struct Array {
  Gpu* gpu;
  CUDA_ARRAY3D_DESCRIPTOR shape;
  Extent extent;
  std::vector<std::byte> texels;
};

Array& array_at(CUarray handle);

} // namespace stand_in
