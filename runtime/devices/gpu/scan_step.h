// The one parameter of the kernel in scan_kernel.cuh.
#pragma once

#include "runtime/devices/value_scan.h"

namespace mekong::gpu {

/// One pass over one box. The first pass finds the range of all keys, and the second the buckets.
struct ScanStep {
  static constexpr unsigned block_threads = 256;
  /// The table has the range, and then the buckets. Each has the complement of its lowest key, and
  /// its highest. So both only grow, and zeros stand for an empty one.
  static constexpr int table_words = 2 * (1 + ValueScan::max_buckets);

  Offset address, columns, rows, elements, row_pitch, slice_pitch;
  unsigned width;
  bool is_signed, finds_range;
};

} // namespace mekong::gpu
