// Memory at one address for the host and all GPUs, whose pages the driver moves when they are
// touched. Prefetches and advice only save those faults, so no result depends on them.
#pragma once

#include "runtime/devices/device.h"

namespace mekong {

/// As one device sees it. Ranges hold addresses, and a null device stands for the host.
class ManagedMemory {
public:
  virtual ~ManagedMemory() = default;

  /// It reads as zeros.
  virtual void* allocate(Offset bytes) = 0;
  virtual void free(void* memory) = 0;
  /// Whether kernels can use pages on any other device without moving them.
  virtual bool maps_peers() const = 0;

  /// The advice names this device, or else the host. It takes effect at once.
  virtual void advise(ByteRange range, cudaMemoryAdvise advice, bool names_host) = 0;
  /// Brings pages to this device or the host, in one of this device's queues. They are believed to
  /// lie with `from`.
  virtual void prefetch(Queue& queue, ByteRange range, Device* from, Device* to) = 0;
  /// The queue's next kernel uses this much memory that lies with `holder`. A simulation prices it.
  virtual void note_remote_access(Queue&, ByteRange, Device* /*holder*/) {}
};

} // namespace mekong
