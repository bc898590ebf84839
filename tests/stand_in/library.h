// What the stand-ins for cuBLAS and its kin share. Like the real libraries they know only the
// driver. They fetch their operands through it, so it checks that those are mapped, and that work
// is ordered.
#pragma once

#include <cudaTypedefs.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>

namespace stand_in {

template <class Function, class... Arguments>
void call_driver(const char* name, int version, Arguments... arguments) {
  static const auto find = reinterpret_cast<PFN_cuGetProcAddress_v12000>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2"));
  void* function = nullptr;
  find(name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  if (!function || reinterpret_cast<Function>(function)(arguments...) != CUDA_SUCCESS) std::abort();
}

inline CUcontext current_context() {
  CUcontext context = nullptr;
  call_driver<PFN_cuCtxGetCurrent_v4000>("cuCtxGetCurrent", 4000, &context);
  return context;
}

#ifdef STAND_IN_REAL_LIBRARY
/// The real library then answers the calls that need no GPU, and that the stand-in leaves out.
inline void* load_real_library() { return dlopen(STAND_IN_REAL_LIBRARY, RTLD_LAZY | RTLD_GLOBAL); }
#endif

/// A handle or a plan.
struct Binding {
  CUcontext context = current_context();
  CUstream stream = nullptr;

  /// Copies `count` runs of `width` bytes, `pitch` apart, between the device and packed host
  /// memory.
  void copy(const void* device, void* host, std::size_t width, std::size_t count, std::size_t pitch,
            bool uploads) const {
    if (!context || context != current_context()) {
      std::fputs("stand-in library: a handle is used in another context than its own\n", stderr);
      std::abort();
    }
    if (pitch == width) width *= std::exchange(count, 1);
    for (std::size_t run = 0; run < count; ++run)
      for (std::size_t done = 0, bytes = 0; done < width; done += bytes) {
        const auto address = reinterpret_cast<CUdeviceptr>(device) + run * pitch + done;
        void* const packed = static_cast<char*>(host) + run * width + done;
        // Unlike a kernel, a copy must stay within one mapping.
        constexpr std::size_t page = 4096;
        bytes = std::min<std::size_t>(width - done, page - address % page);
        if (uploads)
          call_driver<PFN_cuMemcpyHtoDAsync_v3020>("cuMemcpyHtoDAsync", 3020, address, packed,
                                                   bytes, stream);
        else
          call_driver<PFN_cuMemcpyDtoHAsync_v3020>("cuMemcpyDtoHAsync", 3020, packed, address,
                                                   bytes, stream);
      }
    call_driver<PFN_cuStreamSynchronize_v2000>("cuStreamSynchronize", 2000, stream);
  }

  template <class T>
  T fetch(const T* device) const {
    T value{};
    copy(device, static_cast<void*>(&value), sizeof(T), 1, 0, false);
    return value;
  }
};

} // namespace stand_in
