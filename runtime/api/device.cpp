// Device management. The program sees all devices as one.
#include "runtime/api/graphs/graph.h"
#include "runtime/engine/limits.h"

#include <cuda_profiler_api.h>

#include <algorithm>
#include <climits>
#include <cstdio>

using namespace mekong;
using namespace mekong::api;

namespace {

std::atomic<unsigned> device_flags = cudaDeviceMapHost;

std::atomic<cudaFuncCache> cache_preference = cudaFuncCachePreferNone;

std::atomic<std::size_t>& value_of(cudaLimit limit) {
  // CUDA's defaults, in the order of the enumeration.
  static std::atomic<std::size_t> values[] = {1024, 1 << 20, 8 << 20, 2, 2048, 64, 0};
  require(static_cast<std::size_t>(limit) < std::size(values), cudaErrorUnsupportedLimit);
  return values[limit];
}

// Programs divide by these and time their kernels with them, so they are nominal rather than 0.
// The clock is that of `clock64` on CPU devices.
constexpr int clock_kilohertz = 1'000'000, bus_bits = 256, cache_bytes = 4 << 20;

cudaDeviceProp properties_of(const DeviceTraits& traits) {
  cudaDeviceProp properties{};
  traits.name.copy(properties.name, sizeof properties.name - 1);
  properties.major = traits.compute_capability / 10;
  properties.minor = traits.compute_capability % 10;
  properties.multiProcessorCount = traits.multiprocessors;
  properties.warpSize = 32;
  properties.maxThreadsPerBlock = limits::threads_per_block;
  properties.maxThreadsPerMultiProcessor = limits::threads_per_multiprocessor;
  properties.maxBlocksPerMultiProcessor = limits::blocks_per_multiprocessor;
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
  properties.texturePitchAlignment = limits::texture_pitch_alignment;
  properties.maxTexture1D = limits::texture_side;
  std::fill_n(properties.maxTexture2D, 2, limits::texture_side / 2);
  std::fill_n(properties.maxTexture2DLinear, 3, limits::texture_side / 4);
  std::fill_n(properties.maxTexture3D, 3, limits::texture_side / 8);
  std::fill_n(properties.maxTexture1DLayered, 2, 2048);
  std::fill_n(properties.maxTexture2DLayered, 3, 2048);
  properties.memoryBusWidth = bus_bits;
  properties.l2CacheSize = cache_bytes;

  properties.asyncEngineCount = 1;
  properties.unifiedAddressing = 1;
  properties.canMapHostMemory = 1;
  properties.managedMemory = 1;
  properties.concurrentManagedAccess = 1;
  properties.cooperativeLaunch = 1;
  properties.hostRegisterSupported = properties.canUseHostPointerForRegisteredMem = 1;
  properties.memoryPoolsSupported = 1;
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
      {cudaDevAttrHostRegisterSupported, properties.hostRegisterSupported},
      {cudaDevAttrCanUseHostPointerForRegisteredMem, properties.canUseHostPointerForRegisteredMem},
      {cudaDevAttrMemoryPoolsSupported, properties.memoryPoolsSupported},
      {cudaDevAttrMaxTexture1DWidth, properties.maxTexture1D},
      {cudaDevAttrMaxTexture1DLinearWidth, limits::linear_texture_width},
      {cudaDevAttrMaxTexture2DWidth, properties.maxTexture2D[0]},
      {cudaDevAttrMaxTexture2DHeight, properties.maxTexture2D[1]},
      {cudaDevAttrMaxTexture3DWidth, properties.maxTexture3D[0]},
      {cudaDevAttrMaxTexture3DHeight, properties.maxTexture3D[1]},
      {cudaDevAttrMaxTexture3DDepth, properties.maxTexture3D[2]},
      {cudaDevAttrGlobalMemoryBusWidth, properties.memoryBusWidth},
      {cudaDevAttrL2CacheSize, properties.l2CacheSize},
      {cudaDevAttrClockRate, clock_kilohertz},
      {cudaDevAttrMemoryClockRate, clock_kilohertz},
      {cudaDevAttrSingleToDoublePrecisionPerfRatio, 2},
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
  return guarded([] {
    forget_graphs();
    engine().reset();
  });
}

cudaError_t cudaInitDevice(int device, unsigned, unsigned) { return cudaSetDevice(device); }

cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp*) { return cudaGetDevice(device); }

cudaError_t cudaDeviceGetPCIBusId(char* id, int length, int device) {
  return guarded([&] {
    require_device(device);
    require(id && length > 0);
    std::snprintf(id, length, "0000:00:00.0");
  });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return guarded([&] {
    require_device(device);
    require_device(peer);
    out(can) = 0;
  });
}

/// There is no other device, and none is its own peer.
cudaError_t cudaDeviceEnablePeerAccess(int, unsigned) {
  return guarded([] { throw Error(cudaErrorInvalidDevice); });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) { return cudaDeviceEnablePeerAccess(peer, 0); }

cudaError_t cudaDeviceSetLimit(cudaLimit limit, std::size_t value) {
  return guarded([&] {
    std::atomic<std::size_t>& stored = value_of(limit);
    engine().set_limit(limit, value);
    stored = value;
  });
}

cudaError_t cudaDeviceGetLimit(std::size_t* value, cudaLimit limit) {
  return guarded([&] { out(value) = value_of(limit); });
}

/// A preference, which CUDA too is free to ignore.
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache preference) {
  cache_preference = preference;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* preference) {
  return guarded([&] { out(preference) = cache_preference; });
}

/// As in CUDA, this means nothing to any supported architecture.
cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig) { return cudaSuccess; }

cudaError_t cudaDeviceGetSharedMemConfig(cudaSharedMemConfig* configuration) {
  return guarded([&] { out(configuration) = cudaSharedMemBankSizeFourByte; });
}

static cudaError_t set_profiling(bool starts) {
  return guarded([&] {
    require_device(0);
    if (prediction::is_requested) prediction::note_profiling(starts);
  });
}

/// These tell mekc-predict what to count, and have no other effect.
cudaError_t cudaProfilerStart() { return set_profiling(true); }
cudaError_t cudaProfilerStop() { return set_profiling(false); }

cudaError_t cudaRuntimeGetVersion(int* version) {
  return guarded([&] { out(version) = CUDART_VERSION; });
}

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }
