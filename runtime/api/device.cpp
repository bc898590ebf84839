// Device management. The program sees all devices as one.
#include "runtime/api/graphs/graph.h"
#include "runtime/api/properties.h"

#include <cuda_profiler_api.h>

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
    require(attribute > 0 && attribute < cudaDevAttrMax);
    out(value) = attribute_of(engine().traits(), attribute);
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
    const DeviceTraits& traits = engine().traits();
    std::snprintf(id, length, "%04X:%02X:%02X.0", attribute_of(traits, cudaDevAttrPciDomainId),
                  attribute_of(traits, cudaDevAttrPciBusId),
                  attribute_of(traits, cudaDevAttrPciDeviceId));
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
    engine().note_profiling(starts);
  });
}

/// These tell mekc-predict what to count, and have no other effect.
cudaError_t cudaProfilerStart() { return set_profiling(true); }
cudaError_t cudaProfilerStop() { return set_profiling(false); }

cudaError_t cudaRuntimeGetVersion(int* version) {
  return guarded([&] { out(version) = CUDART_VERSION; });
}

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }
