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

struct StreamKind {
  /// Work in a blocking stream takes turns with that in the legacy stream.
  bool is_blocking = false;
  int priority = 0;
  /// It stands for the legacy stream, and gives way to the real one once its GPU is shared.
  bool acts_as_legacy = false;
};

class Stream {
public:
  explicit Stream(const Gpu& gpu, StreamKind kind = {})
      : own_(gpu,
             [&](CUstream* stream) {
               driver().cuStreamCreateWithPriority(
                   stream, kind.is_blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING,
                   kind.priority);
             }),
        acts_as_legacy_(kind.acts_as_legacy) {}

  operator CUstream() const {
    return acts_as_legacy_ && gpu().is_shared() ? CU_STREAM_LEGACY : own_;
  }
  const Gpu& gpu() const { return own_.gpu(); }

private:
  Owned<CUstream, &Driver::cuStreamDestroy> own_;
  bool acts_as_legacy_;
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
