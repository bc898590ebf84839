// Allocation, and questions about memory.
#include "runtime/api/api.h"
#include "runtime/operations/limits.h"

using namespace mekong;
using namespace mekong::api;

namespace {

cudaError_t allocate(void** pointer, MemoryKind kind, std::size_t bytes) {
  return guarded([&] {
    out(pointer) = nullptr;
    *pointer = engine().allocate(kind, bytes);
  });
}

cudaPitchedPtr allocate_pitched(cudaExtent extent) {
  std::size_t pitch = 0, bytes = 0;
  bool overflows = __builtin_add_overflow(extent.width, limits::pitch_alignment - 1, &pitch);
  pitch -= pitch % limits::pitch_alignment;
  overflows |= __builtin_mul_overflow(pitch, extent.height, &bytes);
  overflows |= __builtin_mul_overflow(bytes, extent.depth, &bytes);
  require(!overflows, cudaErrorMemoryAllocation);
  return {engine().allocate(MemoryKind::device, bytes), pitch, extent.width, extent.height};
}

} // namespace

cudaError_t cudaMalloc(void** pointer, std::size_t bytes) {
  return allocate(pointer, MemoryKind::device, bytes);
}

cudaError_t cudaMallocManaged(void** pointer, std::size_t bytes, unsigned) {
  return allocate(pointer, MemoryKind::managed, bytes);
}

cudaError_t cudaMallocHost(void** pointer, std::size_t bytes) {
  return allocate(pointer, MemoryKind::pinned, bytes);
}

/// All pinned memory is portable and mapped.
cudaError_t cudaHostAlloc(void** pointer, std::size_t bytes, unsigned) {
  return cudaMallocHost(pointer, bytes);
}

cudaError_t cudaMallocPitch(void** pointer, std::size_t* pitch, std::size_t width,
                            std::size_t height) {
  return guarded([&] {
    require(pointer && pitch);
    const cudaPitchedPtr made = allocate_pitched({width, height, 1});
    *pointer = made.ptr;
    *pitch = made.pitch;
  });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* pointer, cudaExtent extent) {
  return guarded([&] {
    require(pointer);
    *pointer = allocate_pitched(extent);
  });
}

cudaError_t cudaFree(void* pointer) {
  return guarded([&] { engine().free(pointer, false); });
}

cudaError_t cudaFreeHost(void* pointer) {
  return guarded([&] { engine().free(pointer, true); });
}

cudaError_t cudaHostRegister(void* memory, std::size_t bytes, unsigned flags) {
  return guarded([&] {
    if (flags & cudaHostRegisterIoMemory)
      throw Error(cudaErrorNotSupported, "cudaHostRegisterIoMemory is not supported");
    engine().register_host(memory, bytes);
  });
}

cudaError_t cudaHostUnregister(void* memory) {
  return guarded([&] { engine().unregister_host(memory); });
}

cudaError_t cudaHostGetFlags(unsigned* flags, void* memory) {
  return guarded([&] {
    const auto found = engine().find(memory);
    require(found && found->kind == MemoryKind::pinned);
    out(flags) = cudaHostAllocPortable | cudaHostAllocMapped;
  });
}

cudaError_t cudaMemAdvise(const void* pointer, std::size_t bytes, cudaMemoryAdvise advice,
                          cudaMemLocation location) {
  return guarded([&] {
    require(advice >= cudaMemAdviseSetReadMostly && advice <= cudaMemAdviseUnsetAccessedBy);
    const bool has_location =
        advice == cudaMemAdviseSetPreferredLocation || advice >= cudaMemAdviseSetAccessedBy;
    engine().advise(pointer, bytes, advice, !has_location || is_host(location));
  });
}

cudaError_t cudaHostGetDevicePointer(void** device_pointer, void* host_pointer, unsigned flags) {
  return guarded([&] {
    const auto found = engine().find(host_pointer);
    require(flags == 0 && found &&
            (found->kind == MemoryKind::pinned || found->kind == MemoryKind::managed));
    out(device_pointer) = host_pointer;
  });
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return guarded([&] {
    if (free) *free = engine().free_bytes();
    if (total) *total = engine().traits().memory_bytes;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return guarded([&] {
    const auto found = engine().find(pointer);
    out(attributes) = {};
    attributes->device = found ? 0 : cudaInvalidDeviceId;
    attributes->type = !found                               ? cudaMemoryTypeUnregistered
                       : found->kind == MemoryKind::pinned  ? cudaMemoryTypeHost
                       : found->kind == MemoryKind::managed ? cudaMemoryTypeManaged
                                                            : cudaMemoryTypeDevice;
    if (found) attributes->devicePointer = const_cast<void*>(pointer);
    if (attributes->type != cudaMemoryTypeDevice)
      attributes->hostPointer = const_cast<void*>(pointer);
  });
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return guarded([&] { out(pointer) = engine().symbol(symbol).pointer; });
}

cudaError_t cudaGetSymbolSize(std::size_t* size, const void* symbol) {
  return guarded([&] { out(size) = engine().symbol(symbol).size; });
}
