// Launches the built-in kernel that loads boxes from peers.
#pragma once

#include "runtime/devices/gpu/collect_step.h"
#include "runtime/devices/gpu/gpu_module.h"

#include <algorithm>

namespace mekong::gpu {

class Collector {
public:
  /// The GPU's context is current.
  Collector(const Gpu& gpu, const void* built_in_kernels)
      : module_(gpu, built_in_kernels), kernel_(module_.function("mekong_collect")) {}

  static std::size_t calls_for(std::size_t boxes) { return boxes / CollectStep::max_boxes + 1; }

  /// The boxes' offsets are addresses.
  void submit(std::span<const BoxCopy> boxes, CUstream stream) const {
    // A load over a link takes microseconds, so each thread should make only a few.
    constexpr Offset bytes_per_block = Offset{64} * CollectStep::block_threads;
    while (!boxes.empty()) {
      const unsigned count = std::min<std::size_t>(boxes.size(), CollectStep::max_boxes);
      CollectStep step{};
      std::ranges::copy(boxes.first(count), step.boxes);
      Offset largest = 0;
      for (const BoxCopy& box : boxes.first(count)) largest = std::max(largest, box.shape.bytes());
      const auto blocks = static_cast<unsigned>(largest / bytes_per_block + 1);
      const void* const argument = &step;
      kernel_.launch(
          {&kernel_, {blocks, count, 1}, {CollectStep::block_threads, 1, 1}, 0, &argument}, stream);
      boxes = boxes.subspan(count);
    }
  }

private:
  GpuModule module_;
  const GpuFunction& kernel_;
};

} // namespace mekong::gpu
