#include "runtime/devices/gpu/gpu_interop.h"

#include "runtime/devices/gpu/gpu_queue.h"
#include "runtime/devices/gpu/outsiders.h"

namespace mekong::gpu {

void GpuInterop::enter() {
  if (const auto outsider = gpu_.is_shared() ? std::nullopt : find_outsider()) {
    if (!machine_.is_alone())
      throw Error(
          cudaErrorNotSupported,
          text("{}, but was loaded after the program's memory had been spread over "
               "several devices: set MEDEVICES=gpu:1, or load it before the first CUDA call",
               *outsider));
    gpu_.share();
  }

  // Calls from static destructors find the driver shut down, and must still succeed.
  CUcontext current = nullptr;
  if (driver().cuCtxGetCurrent.attempt(&current) != CUDA_SUCCESS) return;
  if (!current)
    driver().cuCtxSetCurrent.attempt(gpu_.context());
  else if (current != gpu_.context() && gpu_.is_shared())
    throw Error(cudaErrorIncompatibleDriverContext,
                text("work in this thread's context would not be ordered with the runtime's: use "
                     "the primary context of GPU {}",
                     gpu_.ordinal()));
}

cudaStream_t GpuInterop::stream_of(Queue& queue) const {
  return static_cast<GpuQueue&>(queue).stream();
}

bool GpuInterop::is_idle(Queue& queue) const { return static_cast<GpuQueue&>(queue).is_idle(); }

void GpuInterop::wait_for_all() const try {
  const Current current(gpu_);
  driver().cuCtxSynchronize();
} catch (const Error& error) {
  machine_.fail(gpu_, error);
}

} // namespace mekong::gpu
