// Attributes of kernels.
#include "runtime/api/api.h"
#include "runtime/api/properties.h"

#include <numeric>

using namespace mekong;
using namespace mekong::api;

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* result, const void* kernel) {
  return guarded([&] {
    const KernelAttributes attributes = engine().kernel_attributes(kernel);
    out(result) = {};
    result->sharedSizeBytes = attributes.traits.static_shared_bytes;
    result->maxThreadsPerBlock = attributes.traits.max_threads_per_block;
    result->constSizeBytes = attributes.traits.constant_bytes;
    result->localSizeBytes = attributes.traits.local_bytes;
    result->cacheModeCA = attributes.traits.caches_global_loads;
    result->numRegs = attributes.traits.registers ? attributes.traits.registers : nominal_registers;
    result->preferredShmemCarveout = cudaSharedmemCarveoutDefault;
    result->maxDynamicSharedSizeBytes = attributes.max_dynamic_shared_bytes;
    result->ptxVersion = attributes.traits.ptx_version;
    result->binaryVersion = attributes.traits.binary_version ? attributes.traits.binary_version
                                                             : capability_of(engine().traits());
  });
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  return guarded([&] {
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize &&
        attribute != cudaFuncAttributePreferredSharedMemoryCarveout)
      throw Error(cudaErrorNotSupported, "thread block clusters are not supported");
    engine().set_kernel_attribute(kernel, attribute, value);
  });
}

/// A preference, which CUDA too is free to ignore.
cudaError_t cudaFuncSetCacheConfig(const void* kernel, cudaFuncCache) {
  return guarded([&] { engine().kernel_attributes(kernel); });
}

cudaError_t cudaFuncSetSharedMemConfig(const void* kernel, cudaSharedMemConfig) {
  return cudaFuncSetCacheConfig(kernel, cudaFuncCachePreferNone);
}

/// A kernel's handle is its host address.
cudaError_t cudaGetKernel(cudaKernel_t* kernel, const void* host_function) {
  return guarded(
      [&] { out(kernel) = static_cast<cudaKernel_t>(const_cast<void*>(host_function)); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                          int threads, std::size_t shared_bytes) {
  return guarded([&] {
    require(threads > 0);
    out(blocks) = engine().resident_blocks(kernel, threads, shared_bytes);
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel,
                                                                   int threads,
                                                                   std::size_t shared_bytes,
                                                                   unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared_bytes);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(std::size_t* bytes, const void* kernel,
                                                      int blocks, int threads) {
  return guarded([&] {
    require(blocks > 0 && threads > 0);
    std::size_t fits = 0,
                too_many = engine().kernel_attributes(kernel).max_dynamic_shared_bytes + 1;
    while (too_many - fits > 1) {
      const std::size_t middle = std::midpoint(fits, too_many);
      const int resident = engine().resident_blocks(kernel, threads, middle);
      (resident >= blocks ? fits : too_many) = middle;
    }
    out(bytes) = fits;
  });
}
