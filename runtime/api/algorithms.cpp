// The runtime's side of the algorithms in patches/mekc/spread/.
#include "runtime/api/graphs/capture.h"

#include <mekong/algorithms.h>

using namespace mekong;
using namespace mekong::api;

unsigned mekongAlgorithmDevices() try {
  Engine& running = engine();
  // CPU devices never take the library's kernels, so that sums are rounded alike on any number.
  if (running.traits().kind != DeviceKind::gpu)
    return settings().split == SplitMode::never ? 1 : running.device_count();
  // They are the faster ones on one GPU, and drag nothing there while nothing is spread.
  const unsigned devices = running.widest_spread();
  return devices > 1 ? devices : 0;
} catch (const std::exception&) {
  // The library meets the same failure, and reports it in its own way.
  return 0;
}

void* mekongAllocateScratch(std::size_t bytes, bool holds_offsets, cudaStream_t stream) try {
  const prediction::Call call;
  if (void* pointer = nullptr; capture_allocation(pointer, bytes, stream)) return pointer;
  // A block from the pool remembers that its values keep changing, and would not be read again.
  return holds_offsets ? engine().allocate(MemoryKind::device, bytes)
                       : engine().allocate_ordered(bytes, stream);
} catch (const std::exception&) {
  return nullptr;
}
