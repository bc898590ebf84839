#include "runtime/devices/gpu/gpu_managed_memory.h"

#include "runtime/devices/fresh_memory.h"
#include "runtime/devices/gpu/gpu_queue.h"

#include <algorithm>
#include <cstring>

namespace mekong::gpu {
namespace {

/// A hint that the driver refuses costs only time. A failed GPU is noticed by its next work.
void note_refusal(CUresult result, const char* call) {
  if (result != CUDA_SUCCESS) log(Topic::transfers, "{} was refused: {}", call, describe(result));
}

} // namespace

GpuManagedMemory::GpuManagedMemory(Machine& machine, const Gpu& gpu)
    : machine_(machine), gpu_(gpu),
      is_concurrent_(gpu.attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) != 0) {}

void* GpuManagedMemory::allocate(Offset bytes) {
  const Current current(gpu_);
  CUdeviceptr address = 0;
  driver().cuMemAllocManaged(&address, bytes, CU_MEM_ATTACH_GLOBAL);
  void* const memory = reinterpret_cast<void*>(address);
  // Fresh pages are zero, and clearing them would put them all on the host.
  if (bytes < min_fresh_bytes) std::memset(memory, 0, bytes);
  machine_.note_pinned(memory, bytes);
  return memory;
}

void GpuManagedMemory::free(void* memory) {
  machine_.forget_pinned(memory);
  ignoring_errors([&] {
    const Current current(gpu_);
    driver().cuMemFree(reinterpret_cast<CUdeviceptr>(memory));
  });
}

bool GpuManagedMemory::maps_peers() const {
  return std::ranges::none_of(
      machine_.gpus(), [&](const auto& other) { return machine_.stages_between(gpu_, *other); });
}

CUmemLocation GpuManagedMemory::location(bool of_host) const {
  if (of_host) return {CU_MEM_LOCATION_TYPE_HOST, 0};
  return {CU_MEM_LOCATION_TYPE_DEVICE, gpu_.ordinal()};
}

void GpuManagedMemory::advise(ByteRange range, cudaMemoryAdvise advice, bool names_host) {
  const Current current(gpu_);
  // The two APIs number them alike.
  note_refusal(driver().cuMemAdvise.attempt(range.begin, range.size(),
                                            static_cast<CUmem_advise>(advice),
                                            location(names_host)),
               "cuMemAdvise");
}

void GpuManagedMemory::prefetch(Queue& queue, ByteRange range, Device*, Device* to) {
  static_cast<GpuQueue&>(queue).submit(
      [range, target = location(!to)](CUstream stream) {
        note_refusal(
            driver().cuMemPrefetchAsync.attempt(range.begin, range.size(), target, 0, stream),
            "cuMemPrefetchAsync");
      },
      1);
}

} // namespace mekong::gpu
