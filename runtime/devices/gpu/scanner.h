// Launches the built-in kernel that summarises integers, and reads its table.
#pragma once

#include "runtime/devices/gpu/gpu_module.h"
#include "runtime/devices/gpu/scan_step.h"

#include <algorithm>

namespace mekong::gpu {

/// Serves one stream, for one scan at a time.
class Scanner {
public:
  /// The GPU's context is current.
  Scanner(const Gpu& gpu, const void* built_in_kernels)
      : module_(gpu, built_in_kernels), kernel_(module_.function("mekong_scan_values")),
        table_(module_.variable("mekong_scan_table")), result_(gpu, table_bytes) {}

  static std::size_t calls_for(const ValueScan& scan) { return 2 + 2 * scan.boxes.size(); }

  void submit(const ValueScan& scan, CUstream stream) const {
    driver().cuMemsetD8Async(table_, 0, table_bytes, stream);
    for (const bool finds_range : {true, false})
      for (const auto& [shape, layout] : scan.boxes)
        launch({static_cast<Offset>(scan.base) + layout.offset, shape.width / scan.width,
                shape.rows, shape.bytes() / scan.width, layout.row_pitch, layout.slice_pitch,
                scan.width, scan.is_signed, finds_range},
               stream);
    driver().cuMemcpyDtoHAsync(result_, table_, table_bytes, stream);
  }

  /// Once the stream has done what was submitted.
  std::vector<ValueScan::Bucket> buckets() const {
    const auto* const table = reinterpret_cast<const ValueScan::Key*>(result_.address());
    std::vector<ValueScan::Bucket> found;
    for (int word = 2; word < ScanStep::table_words; word += 2)
      if (~table[word] <= table[word + 1]) found.push_back({~table[word], table[word + 1]});
    return found;
  }

private:
  static constexpr Offset table_bytes = ScanStep::table_words * sizeof(ValueScan::Key);

  void launch(const ScanStep& step, CUstream stream) const {
    // Each thread ends with up to two atomics, so it should have many elements.
    constexpr Offset elements_per_block = Offset{32} * ScanStep::block_threads, max_blocks = 1024;
    const unsigned blocks = std::clamp<Offset>(step.elements / elements_per_block, 1, max_blocks);
    const void* const argument = &step;
    kernel_.launch({&kernel_, {blocks, 1, 1}, {ScanStep::block_threads, 1, 1}, 0, &argument},
                   stream);
  }

  GpuModule module_;
  const GpuFunction& kernel_;
  Address table_;
  PinnedMemory result_;
};

} // namespace mekong::gpu
