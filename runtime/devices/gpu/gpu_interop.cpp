#include "runtime/devices/gpu/gpu_interop.h"

#include "runtime/devices/gpu/gpu_queue.h"
#include "runtime/devices/gpu/outsiders.h"

namespace mekong::gpu {

bool GpuInterop::enter() {
  const auto outsider = gpu_.is_shared() ? std::nullopt : find_outsider();
  if (!outsider && expects_outsider_) expects_outsider_ = false;
  if (outsider && !machine_.is_alone()) {
    if (!expects_outsider_)
      throw Error(
          cudaErrorNotSupported,
          text("{}, but was loaded after the program's memory had been spread over "
               "several devices: set MEDEVICES=gpu:1, or load it before the first CUDA call",
               *outsider));
    log(Topic::always,
        "using only one GPU from here on, because {}, and so can reach device memory by itself",
        *outsider);
  }

  // Calls from static destructors find the driver shut down, and must still succeed.
  CUcontext current = nullptr;
  if (driver().cuCtxGetCurrent.attempt(&current) != CUDA_SUCCESS) return false;
  if (!current)
    driver().cuCtxSetCurrent.attempt(gpu_.context());
  else if (current != gpu_.context() && (outsider || gpu_.is_shared()))
    throw Error(cudaErrorIncompatibleDriverContext,
                text("work in this thread's context would not be ordered with the runtime's: use "
                     "the primary context of GPU {}",
                     gpu_.ordinal()));
  return outsider.has_value();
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
