// Loads many small boxes from other GPUs in one launch. See `Queue::collect`.
#pragma once

#include "runtime/devices/gpu/collect_step.h"

namespace mekong::gpu {

template <class Word>
__device__ void collect_as(const BoxCopy& box) {
  const Offset columns = box.shape.width / Offset{sizeof(Word)};
  const Offset words = columns * box.shape.rows * box.shape.slices;
  const Offset threads = Offset{gridDim.x} * blockDim.x;
  for (Offset word = Offset{blockIdx.x} * blockDim.x + threadIdx.x; word < words; word += threads) {
    const Offset line = word / columns, row = line % box.shape.rows, slice = line / box.shape.rows;
    const auto address_in = [&](const Layout& layout) {
      return reinterpret_cast<Word*>(layout.offset + slice * layout.slice_pitch +
                                     row * layout.row_pitch) + word % columns;
    };
    *address_in(box.to) = *address_in(box.from);
  }
}

} // namespace mekong::gpu

extern "C" __global__ void mekong_collect(const __grid_constant__ mekong::gpu::CollectStep step) {
  const mekong::BoxCopy& box = step.boxes[blockIdx.y];
  const auto& [shape, from, to] = box;
  const mekong::Offset bits = shape.width | from.offset | from.row_pitch | from.slice_pitch |
                              to.offset | to.row_pitch | to.slice_pitch;
  if (bits % 16 == 0)
    mekong::gpu::collect_as<uint4>(box);
  else if (bits % 4 == 0)
    mekong::gpu::collect_as<unsigned>(box);
  else
    mekong::gpu::collect_as<unsigned char>(box);
}
