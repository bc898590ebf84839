#pragma once

#include "runtime/devices/gpu/machine.h"
#include "runtime/devices/managed_memory.h"

namespace mekong::gpu {

class GpuManagedMemory final : public ManagedMemory {
public:
  GpuManagedMemory(Machine& machine, const Gpu& gpu);

  /// Otherwise the host must not touch the driver's managed memory while any kernel runs.
  bool is_concurrent() const { return is_concurrent_; }

  void* allocate(Offset bytes) override;
  void free(void* memory) override;
  bool maps_peers() const override;
  void advise(ByteRange range, cudaMemoryAdvise advice, bool names_host) override;
  void prefetch(Queue& queue, ByteRange range, Device* from, Device* to) override;

private:
  CUmemLocation location(bool of_host) const;

  Machine& machine_;
  const Gpu& gpu_;
  bool is_concurrent_;
};

} // namespace mekong::gpu
