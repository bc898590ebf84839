// Device management. The program sees all devices as one.
#include "runtime/api/api.h"
#include "runtime/engine/limits.h"

#include <algorithm>
#include <climits>

using namespace mekong;
using namespace mekong::api;

namespace {

std::atomic<unsigned> device_flags = cudaDeviceMapHost;

cudaDeviceProp properties_of(const DeviceTraits& traits) {
  cudaDeviceProp properties{};
  traits.name.copy(properties.name, sizeof properties.name - 1);
  properties.major = traits.compute_capability / 10;
  properties.minor = traits.compute_capability % 10;
  properties.multiProcessorCount = traits.multiprocessors;
  properties.warpSize = 32;
  properties.maxThreadsPerBlock = limits::threads_per_block;
  properties.maxThreadsPerMultiProcessor = 2 * limits::threads_per_block;
  properties.maxBlocksPerMultiProcessor = 32;
  std::copy_n(limits::block.begin(), 3, properties.maxThreadsDim);
  std::copy_n(limits::grid.begin(), 3, properties.maxGridSize);
  properties.regsPerBlock = properties.regsPerMultiprocessor = 65536;

  properties.totalGlobalMem = traits.memory_bytes;
  properties.totalConstMem = 64 << 10;
  properties.sharedMemPerBlock = limits::shared_bytes;
  properties.sharedMemPerBlockOptin = traits.max_shared_bytes;
  properties.sharedMemPerMultiprocessor = traits.max_shared_bytes;
  properties.memPitch = INT_MAX;
  properties.textureAlignment = properties.surfaceAlignment = limits::pitch_alignment;
  properties.texturePitchAlignment = 32;

  properties.asyncEngineCount = 1;
  properties.unifiedAddressing = 1;
  properties.canMapHostMemory = 1;
  properties.managedMemory = 1;
  properties.concurrentManagedAccess = 1;
  properties.cooperativeLaunch = 1;
  return properties;
}

std::size_t attribute_of(const cudaDeviceProp& properties, cudaDeviceAttr attribute) {
  const std::pair<cudaDeviceAttr, std::size_t> attributes[] = {
      {cudaDevAttrComputeCapabilityMajor, properties.major},
      {cudaDevAttrComputeCapabilityMinor, properties.minor},
      {cudaDevAttrMultiProcessorCount, properties.multiProcessorCount},
      {cudaDevAttrWarpSize, properties.warpSize},
      {cudaDevAttrMaxThreadsPerBlock, properties.maxThreadsPerBlock},
      {cudaDevAttrMaxThreadsPerMultiProcessor, properties.maxThreadsPerMultiProcessor},
      {cudaDevAttrMaxBlocksPerMultiprocessor, properties.maxBlocksPerMultiProcessor},
      {cudaDevAttrMaxBlockDimX, properties.maxThreadsDim[0]},
      {cudaDevAttrMaxBlockDimY, properties.maxThreadsDim[1]},
      {cudaDevAttrMaxBlockDimZ, properties.maxThreadsDim[2]},
      {cudaDevAttrMaxGridDimX, properties.maxGridSize[0]},
      {cudaDevAttrMaxGridDimY, properties.maxGridSize[1]},
      {cudaDevAttrMaxGridDimZ, properties.maxGridSize[2]},
      {cudaDevAttrMaxRegistersPerBlock, properties.regsPerBlock},
      {cudaDevAttrMaxRegistersPerMultiprocessor, properties.regsPerMultiprocessor},
      {cudaDevAttrTotalConstantMemory, properties.totalConstMem},
      {cudaDevAttrMaxSharedMemoryPerBlock, properties.sharedMemPerBlock},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, properties.sharedMemPerBlockOptin},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, properties.sharedMemPerMultiprocessor},
      {cudaDevAttrMaxPitch, properties.memPitch},
      {cudaDevAttrTextureAlignment, properties.textureAlignment},
      {cudaDevAttrTexturePitchAlignment, properties.texturePitchAlignment},
      {cudaDevAttrSurfaceAlignment, properties.surfaceAlignment},
      {cudaDevAttrGpuOverlap, properties.asyncEngineCount > 0},
      {cudaDevAttrAsyncEngineCount, properties.asyncEngineCount},
      {cudaDevAttrUnifiedAddressing, properties.unifiedAddressing},
      {cudaDevAttrCanMapHostMemory, properties.canMapHostMemory},
      {cudaDevAttrManagedMemory, properties.managedMemory},
      {cudaDevAttrConcurrentManagedAccess, properties.concurrentManagedAccess},
      {cudaDevAttrCooperativeLaunch, properties.cooperativeLaunch},
  };
  for (const auto& [key, value] : attributes)
    if (key == attribute) return value;
  // The rest are features that are absent, and quantities that are not known.
  require(attribute > 0 && attribute < cudaDevAttrMax);
  return 0;
}

} // namespace

cudaError_t cudaGetDeviceCount(int* count) {
  return guarded([&] {
    out(count) = 0;
    engine();
    *count = 1;
  });
}

cudaError_t cudaGetDevice(int* device) {
  return guarded([&] {
    engine();
    out(device) = 0;
  });
}

cudaError_t cudaSetDevice(int device) {
  return guarded([&] { require_device(device); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return guarded([&] {
    require_device(device);
    out(properties) = properties_of(engine().traits());
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return guarded([&] {
    require_device(device);
    out(value) = attribute_of(properties_of(engine().traits()), attribute);
  });
}

/// The flags tune how a host thread waits, and change no result.
cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return guarded([&] {
    require(!(flags & ~cudaDeviceMask));
    device_flags = flags | cudaDeviceMapHost;
  });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return guarded([&] { out(flags) = device_flags; });
}

cudaError_t cudaDeviceSynchronize() {
  return guarded([] { engine().synchronize(); });
}

cudaError_t cudaDeviceReset() {
  return guarded([] { engine().reset(); });
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  return guarded([&] { out(version) = CUDART_VERSION; });
}

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }
