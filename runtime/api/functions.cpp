// Attributes of kernels.
#include "runtime/api/api.h"

using namespace mekong;
using namespace mekong::api;

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* result, const void* kernel) {
  return guarded([&] {
    const KernelAttributes attributes = engine().kernel_attributes(kernel);
    out(result) = {};
    result->sharedSizeBytes = attributes.traits.static_shared_bytes;
    result->maxThreadsPerBlock = attributes.traits.max_threads_per_block;
    result->numRegs = attributes.traits.registers;
    result->maxDynamicSharedSizeBytes = attributes.max_dynamic_shared_bytes;
    result->ptxVersion = result->binaryVersion = engine().traits().compute_capability;
  });
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  return guarded([&] {
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
      require(value >= 0);
      return engine().set_max_dynamic_shared_bytes(kernel, value);
    }
    if (attribute != cudaFuncAttributePreferredSharedMemoryCarveout)
      throw Error(cudaErrorNotSupported, "thread block clusters are not supported");
    engine().kernel_attributes(kernel);
  });
}

/// A preference, which CUDA too is free to ignore.
cudaError_t cudaFuncSetCacheConfig(const void* kernel, cudaFuncCache) {
  return guarded([&] { engine().kernel_attributes(kernel); });
}
