// Owners of the driver's streams, events and pinned memory.
#pragma once

#include "runtime/devices/gpu/machine.h"

namespace mekong::gpu {

/// A handle that was made in a GPU's context, and is destroyed there by the driver's `Destroy`.
template <class Handle, auto Destroy>
class Owned {
public:
  /// `create` is given the place for the handle.
  template <class Create>
  Owned(const Gpu& gpu, Create create) : gpu_(gpu) {
    const Current current(gpu);
    create(&handle_);
  }
  Owned(const Owned&) = delete;
  ~Owned() {
    ignoring_errors([&] {
      const Current current(gpu_);
      (driver().*Destroy)(handle_);
    });
  }

  operator Handle() const { return handle_; }
  const Gpu& gpu() const { return gpu_; }

private:
  const Gpu& gpu_;
  Handle handle_{};
};

struct Stream : Owned<CUstream, &Driver::cuStreamDestroy> {
  explicit Stream(const Gpu& gpu, CUstream_flags flags = CU_STREAM_NON_BLOCKING)
      : Owned(gpu, [&](CUstream* stream) { driver().cuStreamCreate(stream, flags); }) {}
};

struct Event : Owned<CUevent, &Driver::cuEventDestroy> {
  explicit Event(const Gpu& gpu, CUevent_flags flags = CU_EVENT_DISABLE_TIMING)
      : Owned(gpu, [&](CUevent* event) { driver().cuEventCreate(event, flags); }) {}
};

/// Every GPU can use such memory, at the host's address.
inline constexpr unsigned pinned_everywhere = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;

struct PinnedMemory : Owned<void*, &Driver::cuMemFreeHost> {
  PinnedMemory(const Gpu& gpu, Offset bytes)
      : Owned(gpu,
              [&](void** memory) { driver().cuMemHostAlloc(memory, bytes, pinned_everywhere); }) {}
  Address address() const {
    const void* const memory = *this;
    return reinterpret_cast<Address>(memory);
  }
};

} // namespace mekong::gpu
