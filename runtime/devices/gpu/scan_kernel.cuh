// Summarises an index list on the GPU that holds it: see `ScanningQueue`.
#pragma once

#include "runtime/devices/gpu/scan_step.h"

__device__ mekong::ValueScan::Key mekong_scan_table[mekong::gpu::ScanStep::table_words];

namespace mekong::gpu {

using Key = ValueScan::Key;

__device__ inline Key key_of(const ScanStep& step, Offset element) {
  const Offset row = element / step.columns;
  const Offset address = step.address + row / step.rows * step.slice_pitch +
                         row % step.rows * step.row_pitch +
                         (element - row * step.columns) * step.width;
  const Key bits = step.width == 1   ? *reinterpret_cast<const unsigned char*>(address)
                   : step.width == 2 ? *reinterpret_cast<const unsigned short*>(address)
                   : step.width == 4 ? *reinterpret_cast<const unsigned*>(address)
                                     : *reinterpret_cast<const Key*>(address);
  const Key sign = Key{1} << (8 * step.width - 1);
  return step.is_signed ? ((bits ^ sign) - sign) ^ ValueScan::sign : bits;
}

/// Most keys change nothing, and a stale look only costs an atomic that was not needed.
__device__ inline void widen(Key* entry, ValueScan::Bucket found) {
  if (~found.first > entry[0]) atomicMax(entry, ~found.first);
  if (found.last > entry[1]) atomicMax(entry + 1, found.last);
}

} // namespace mekong::gpu

/// Each block takes one stretch of the elements. Neighbours mostly fall into one bucket, which a
/// thread keeps to itself until it meets another.
extern "C" __global__ void mekong_scan_values(const mekong::gpu::ScanStep step) {
  using namespace mekong;
  using gpu::Key;
  Key lowest = 0;
  int shift = 0;
  if (!step.finds_range) {
    lowest = ~mekong_scan_table[0];
    while ((mekong_scan_table[1] - lowest) >> shift >= ValueScan::max_buckets) ++shift;
  }
  const Offset stretch = (step.elements + gridDim.x - 1) / gridDim.x;
  const Offset begin = blockIdx.x * stretch;
  const Offset end = begin + stretch < step.elements ? begin + stretch : step.elements;

  int kept = -1;
  ValueScan::Bucket found{};
  for (Offset element = begin + threadIdx.x; element < end; element += blockDim.x) {
    const Key key = gpu::key_of(step, element);
    const int entry = step.finds_range ? 0 : 1 + static_cast<int>((key - lowest) >> shift);
    if (entry != kept) {
      if (kept >= 0) gpu::widen(mekong_scan_table + 2 * kept, found);
      kept = entry;
      found = {key, key};
    }
    if (key < found.first) found.first = key;
    if (key > found.last) found.last = key;
  }
  if (kept >= 0) gpu::widen(mekong_scan_table + 2 * kept, found);
}
