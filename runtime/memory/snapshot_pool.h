// Host memory in which uploads wait until it is known which device needs them, and in which evicted
// data lies.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/memory/allocation.h"

#include <map>

namespace mekong {

class SnapshotPool {
public:
  /// Takes at most `limit` bytes from `provider`.
  SnapshotPool(Device& provider, Offset limit) : provider_(provider), limit_(limit) {}
  SnapshotPool(const SnapshotPool&) = delete;
  ~SnapshotPool();

  /// Gives `allocation` a host replica unless it has one. False if the pool is full.
  bool attach(Allocation& allocation);
  /// Likewise, beyond the limit if need be. Throws cudaErrorMemoryAllocation.
  void insist(Allocation& allocation);
  /// Takes it back. Queued work may still read it: its next user inherits the fences.
  void detach(Allocation& allocation);
  Offset peak_bytes() const { return peak_bytes_; }

private:
  void allocate(Allocation& allocation);
  bool shrink_to(Offset bytes);

  Device& provider_;
  Offset limit_, total_bytes_ = 0, idle_bytes_ = 0, peak_bytes_ = 0;
  std::multimap<Offset, Replica> idle_; ///< By size.
};

} // namespace mekong
