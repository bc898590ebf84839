#include "runtime/api/properties.h"

#include "runtime/operations/limits.h"
#include "runtime/program/registry.h"

#include <algorithm>
#include <climits>

namespace mekong::api {
namespace {

/// Features whose calls or arguments libmekong refuses, whatever the GPU has.
constexpr cudaDeviceAttr absent_features[] = {cudaDevAttrClusterLaunch,
                                              cudaDevAttrDeferredMappingCudaArraySupported,
                                              cudaDevAttrDirectManagedMemAccessFromHost,
                                              cudaDevAttrHostMemoryPoolsSupported,
                                              cudaDevAttrHostNumaMemoryPoolsSupported,
                                              cudaDevAttrHostNumaMultinodeIpcSupported,
                                              cudaDevAttrHostRegisterReadOnlySupported,
                                              cudaDevAttrIpcEventSupport,
                                              cudaDevAttrMaxAccessPolicyWindowSize,
                                              cudaDevAttrMaxPersistingL2CacheSize,
                                              cudaDevAttrMemoryPoolSupportedHandleTypes,
                                              cudaDevAttrPageableMemoryAccess,
                                              cudaDevAttrPageableMemoryAccessUsesHostPageTables,
                                              cudaDevAttrSparseCudaArraySupported,
                                              cudaDevAttrTimelineSemaphoreInteropSupported};

/// Programs divide by some of these and time their kernels with them, so none of them is 0.
int nominal_value(const DeviceTraits& traits, cudaDeviceAttr attribute) {
  switch (attribute) {
  case cudaDevAttrWarpSize:
    return 32;
  case cudaDevAttrMaxThreadsPerBlock:
    return limits::threads_per_block;
  case cudaDevAttrMaxThreadsPerMultiProcessor:
    return limits::threads_per_multiprocessor;
  case cudaDevAttrMaxBlocksPerMultiprocessor:
    return limits::blocks_per_multiprocessor;
  case cudaDevAttrMaxBlockDimX:
  case cudaDevAttrMaxBlockDimY:
  case cudaDevAttrMaxBlockDimZ:
    return limits::block[attribute - cudaDevAttrMaxBlockDimX];
  case cudaDevAttrMaxGridDimX:
  case cudaDevAttrMaxGridDimY:
  case cudaDevAttrMaxGridDimZ:
    return limits::grid[attribute - cudaDevAttrMaxGridDimX];
  case cudaDevAttrMaxRegistersPerBlock:
  case cudaDevAttrMaxRegistersPerMultiprocessor:
    return limits::threads_per_multiprocessor * nominal_registers;
  case cudaDevAttrTotalConstantMemory:
    return 64 << 10;
  case cudaDevAttrMaxSharedMemoryPerBlock:
    return limits::shared_bytes;
  case cudaDevAttrMaxSharedMemoryPerMultiprocessor:
    return traits.max_shared_bytes;
  case cudaDevAttrMaxPitch:
    return INT_MAX;
  case cudaDevAttrTextureAlignment:
  case cudaDevAttrSurfaceAlignment:
    return limits::pitch_alignment;
  case cudaDevAttrTexturePitchAlignment:
    return limits::texture_pitch_alignment;
  case cudaDevAttrMaxTexture1DWidth:
  case cudaDevAttrMaxSurface1DWidth:
    return limits::texture_side;
  case cudaDevAttrMaxTexture1DLinearWidth:
    return limits::linear_texture_width;
  case cudaDevAttrMaxTexture2DWidth:
  case cudaDevAttrMaxTexture2DHeight:
  case cudaDevAttrMaxSurface2DWidth:
  case cudaDevAttrMaxSurface2DHeight:
    return limits::texture_side / 2;
  case cudaDevAttrMaxTexture2DLinearWidth:
  case cudaDevAttrMaxTexture2DLinearHeight:
  case cudaDevAttrMaxTexture2DLinearPitch:
    return limits::texture_side / 4;
  case cudaDevAttrMaxTexture3DWidth:
  case cudaDevAttrMaxTexture3DHeight:
  case cudaDevAttrMaxTexture3DDepth:
  case cudaDevAttrMaxSurface3DWidth:
  case cudaDevAttrMaxSurface3DHeight:
  case cudaDevAttrMaxSurface3DDepth:
    return limits::texture_side / 8;
  case cudaDevAttrMaxTexture1DLayeredWidth:
  case cudaDevAttrMaxTexture1DLayeredLayers:
  case cudaDevAttrMaxTexture2DLayeredWidth:
  case cudaDevAttrMaxTexture2DLayeredHeight:
  case cudaDevAttrMaxTexture2DLayeredLayers:
  case cudaDevAttrMaxSurface1DLayeredWidth:
  case cudaDevAttrMaxSurface1DLayeredLayers:
  case cudaDevAttrMaxSurface2DLayeredWidth:
  case cudaDevAttrMaxSurface2DLayeredHeight:
  case cudaDevAttrMaxSurface2DLayeredLayers:
    return 2048;
  case cudaDevAttrGlobalMemoryBusWidth:
    return 256;
  case cudaDevAttrL2CacheSize:
    return 4 << 20;
  case cudaDevAttrClockRate: // In kilohertz. It is that of `clock64` on CPU devices.
  case cudaDevAttrMemoryClockRate:
    return 1'000'000;
  case cudaDevAttrSingleToDoublePrecisionPerfRatio:
    return 2;
  case cudaDevAttrGpuOverlap:
  case cudaDevAttrAsyncEngineCount:
  case cudaDevAttrUnifiedAddressing:
  case cudaDevAttrCanMapHostMemory:
  case cudaDevAttrCooperativeLaunch:
  case cudaDevAttrHostRegisterSupported:
  case cudaDevAttrCanUseHostPointerForRegisteredMem:
    return 1;
  default:
    return 0; // Features that are absent, and quantities that are not known.
  }
}

} // namespace

int capability_of(const DeviceTraits& traits) {
  int built_for = Registry::instance().newest_architecture();
  // Beside a GPU, weaker devices only take no part in the kernels that they have no code for.
  if (!traits.attributes.empty())
    built_for = std::min(built_for, 10 * traits.attributes[cudaDevAttrComputeCapabilityMajor] +
                                        traits.attributes[cudaDevAttrComputeCapabilityMinor]);
  return std::max(traits.compute_capability, built_for);
}

int attribute_of(const DeviceTraits& traits, cudaDeviceAttr attribute) {
  switch (attribute) {
  case cudaDevAttrComputeCapabilityMajor:
    return capability_of(traits) / 10;
  case cudaDevAttrComputeCapabilityMinor:
    return capability_of(traits) % 10;
  case cudaDevAttrMultiProcessorCount:
    return traits.multiprocessors;
  case cudaDevAttrMaxSharedMemoryPerBlockOptin:
    return traits.max_shared_bytes;
  case cudaDevAttrManagedMemory:
  case cudaDevAttrConcurrentManagedAccess:
  case cudaDevAttrMemoryPoolsSupported:
    return 1;
  default:
    break;
  }
  if (std::ranges::count(absent_features, attribute) > 0) return 0;
  return attribute < std::ssize(traits.attributes) ? traits.attributes[attribute]
                                                   : nominal_value(traits, attribute);
}

cudaDeviceProp properties_of(const DeviceTraits& traits) {
  const auto value = [&](cudaDeviceAttr attribute) { return attribute_of(traits, attribute); };
  const auto fill = [&](int* sizes, std::initializer_list<cudaDeviceAttr> attributes) {
    std::ranges::transform(attributes, sizes, value);
  };
  cudaDeviceProp all{};
  traits.name.copy(all.name, sizeof all.name - 1);
  all.uuid = traits.uuid;
  all.totalGlobalMem = traits.memory_bytes;
  all.sharedMemPerBlock = value(cudaDevAttrMaxSharedMemoryPerBlock);
  all.regsPerBlock = value(cudaDevAttrMaxRegistersPerBlock);
  all.warpSize = value(cudaDevAttrWarpSize);
  all.memPitch = value(cudaDevAttrMaxPitch);
  all.maxThreadsPerBlock = value(cudaDevAttrMaxThreadsPerBlock);
  fill(all.maxThreadsDim,
       {cudaDevAttrMaxBlockDimX, cudaDevAttrMaxBlockDimY, cudaDevAttrMaxBlockDimZ});
  fill(all.maxGridSize, {cudaDevAttrMaxGridDimX, cudaDevAttrMaxGridDimY, cudaDevAttrMaxGridDimZ});
  all.totalConstMem = value(cudaDevAttrTotalConstantMemory);
  all.major = value(cudaDevAttrComputeCapabilityMajor);
  all.minor = value(cudaDevAttrComputeCapabilityMinor);
  all.textureAlignment = value(cudaDevAttrTextureAlignment);
  all.texturePitchAlignment = value(cudaDevAttrTexturePitchAlignment);
  all.multiProcessorCount = value(cudaDevAttrMultiProcessorCount);
  all.integrated = value(cudaDevAttrIntegrated);
  all.canMapHostMemory = value(cudaDevAttrCanMapHostMemory);
  all.maxTexture1D = value(cudaDevAttrMaxTexture1DWidth);
  fill(all.maxTexture2D, {cudaDevAttrMaxTexture2DWidth, cudaDevAttrMaxTexture2DHeight});
  fill(all.maxTexture2DLinear,
       {cudaDevAttrMaxTexture2DLinearWidth, cudaDevAttrMaxTexture2DLinearHeight,
        cudaDevAttrMaxTexture2DLinearPitch});
  fill(all.maxTexture2DGather,
       {cudaDevAttrMaxTexture2DGatherWidth, cudaDevAttrMaxTexture2DGatherHeight});
  fill(all.maxTexture3D,
       {cudaDevAttrMaxTexture3DWidth, cudaDevAttrMaxTexture3DHeight, cudaDevAttrMaxTexture3DDepth});
  fill(all.maxTexture3DAlt, {cudaDevAttrMaxTexture3DWidthAlt, cudaDevAttrMaxTexture3DHeightAlt,
                             cudaDevAttrMaxTexture3DDepthAlt});
  fill(all.maxTexture1DLayered,
       {cudaDevAttrMaxTexture1DLayeredWidth, cudaDevAttrMaxTexture1DLayeredLayers});
  fill(all.maxTexture2DLayered,
       {cudaDevAttrMaxTexture2DLayeredWidth, cudaDevAttrMaxTexture2DLayeredHeight,
        cudaDevAttrMaxTexture2DLayeredLayers});
  all.maxSurface1D = value(cudaDevAttrMaxSurface1DWidth);
  fill(all.maxSurface2D, {cudaDevAttrMaxSurface2DWidth, cudaDevAttrMaxSurface2DHeight});
  fill(all.maxSurface3D,
       {cudaDevAttrMaxSurface3DWidth, cudaDevAttrMaxSurface3DHeight, cudaDevAttrMaxSurface3DDepth});
  fill(all.maxSurface1DLayered,
       {cudaDevAttrMaxSurface1DLayeredWidth, cudaDevAttrMaxSurface1DLayeredLayers});
  fill(all.maxSurface2DLayered,
       {cudaDevAttrMaxSurface2DLayeredWidth, cudaDevAttrMaxSurface2DLayeredHeight,
        cudaDevAttrMaxSurface2DLayeredLayers});
  all.surfaceAlignment = value(cudaDevAttrSurfaceAlignment);
  all.concurrentKernels = value(cudaDevAttrConcurrentKernels);
  all.ECCEnabled = value(cudaDevAttrEccEnabled);
  all.pciBusID = value(cudaDevAttrPciBusId);
  all.pciDeviceID = value(cudaDevAttrPciDeviceId);
  all.pciDomainID = value(cudaDevAttrPciDomainId);
  all.tccDriver = value(cudaDevAttrTccDriver);
  all.asyncEngineCount = value(cudaDevAttrAsyncEngineCount);
  all.unifiedAddressing = value(cudaDevAttrUnifiedAddressing);
  all.memoryBusWidth = value(cudaDevAttrGlobalMemoryBusWidth);
  all.l2CacheSize = value(cudaDevAttrL2CacheSize);
  all.maxThreadsPerMultiProcessor = value(cudaDevAttrMaxThreadsPerMultiProcessor);
  all.streamPrioritiesSupported = value(cudaDevAttrStreamPrioritiesSupported);
  all.globalL1CacheSupported = value(cudaDevAttrGlobalL1CacheSupported);
  all.localL1CacheSupported = value(cudaDevAttrLocalL1CacheSupported);
  all.sharedMemPerMultiprocessor = value(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  all.regsPerMultiprocessor = value(cudaDevAttrMaxRegistersPerMultiprocessor);
  all.managedMemory = value(cudaDevAttrManagedMemory);
  all.isMultiGpuBoard = value(cudaDevAttrIsMultiGpuBoard);
  all.multiGpuBoardGroupID = value(cudaDevAttrMultiGpuBoardGroupID);
  all.hostNativeAtomicSupported = value(cudaDevAttrHostNativeAtomicSupported);
  all.concurrentManagedAccess = value(cudaDevAttrConcurrentManagedAccess);
  all.computePreemptionSupported = value(cudaDevAttrComputePreemptionSupported);
  all.canUseHostPointerForRegisteredMem = value(cudaDevAttrCanUseHostPointerForRegisteredMem);
  all.cooperativeLaunch = value(cudaDevAttrCooperativeLaunch);
  all.sharedMemPerBlockOptin = value(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  all.maxBlocksPerMultiProcessor = value(cudaDevAttrMaxBlocksPerMultiprocessor);
  all.reservedSharedMemPerBlock = value(cudaDevAttrReservedSharedMemoryPerBlock);
  all.hostRegisterSupported = value(cudaDevAttrHostRegisterSupported);
  all.memoryPoolsSupported = value(cudaDevAttrMemoryPoolsSupported);
  all.gpuDirectRDMASupported = value(cudaDevAttrGPUDirectRDMASupported);
  all.gpuDirectRDMAFlushWritesOptions = value(cudaDevAttrGPUDirectRDMAFlushWritesOptions);
  all.gpuDirectRDMAWritesOrdering = value(cudaDevAttrGPUDirectRDMAWritesOrdering);
  all.deviceNumaConfig = value(cudaDevAttrNumaConfig);
  all.deviceNumaId = value(cudaDevAttrNumaId);
  all.mpsEnabled = value(cudaDevAttrMpsEnabled);
  all.hostNumaId = value(cudaDevAttrHostNumaId);
  all.gpuPciDeviceID = value(cudaDevAttrGpuPciDeviceId);
  all.gpuPciSubsystemID = value(cudaDevAttrGpuPciSubsystemId);
  return all;
}

} // namespace mekong::api
