#include "runtime/devices/gpu/driver.h"

#include <dlfcn.h>

#include <algorithm>

namespace mekong::gpu {
namespace {

/// Code from one major release of the toolkit needs a driver of that release, and
/// cuFuncGetParamInfo needs 12.4.
constexpr int oldest_driver = std::max(CUDA_VERSION / 1000 * 1000, 12040);

std::string release(int version) { return text("{}.{}", version / 1000, version % 1000 / 10); }

template <class Pointer>
Pointer exported(void* library, const char* name) {
  void* const symbol = dlsym(library, name);
  if (!symbol)
    throw Error(cudaErrorInsufficientDriver, text("the NVIDIA driver does not have {}", name));
  return reinterpret_cast<Pointer>(symbol);
}

/// Returns the driver's version.
int initialise(void* library) {
  const CUresult result = exported<PFN_cuInit_v2000>(library, "cuInit")(0);
  if (result == CUDA_ERROR_NO_DEVICE)
    throw NoGpu(cudaErrorNoDevice, "the NVIDIA driver shows no GPU");
  if (result == CUDA_ERROR_STUB_LIBRARY)
    throw NoGpu(cudaErrorStubLibrary, "libcuda.so.1 is the toolkit's stub, and not a driver");
  if (result != CUDA_SUCCESS) {
    const char* words = nullptr;
    exported<PFN_cuGetErrorString_v6000>(library, "cuGetErrorString")(result, &words);
    throw Error(static_cast<cudaError_t>(result),
                text("the NVIDIA driver cannot start: {}", words ? words : "unknown error"));
  }

  int version = 0;
  exported<PFN_cuDriverGetVersion_v2020>(library, "cuDriverGetVersion")(&version);
  if (version < oldest_driver)
    throw Error(cudaErrorInsufficientDriver,
                text("the NVIDIA driver supports CUDA {}, but {} is needed: update it, or set "
                     "MEDEVICES=cpu",
                     release(version), release(oldest_driver)));
  return version;
}

Driver load() {
  void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    throw NoGpu(cudaErrorInsufficientDriver, text("there is no NVIDIA driver ({})", dlerror()));
  Driver loaded{library};
  loaded.release = release(initialise(library));

  const auto look_up = exported<PFN_cuGetProcAddress_v12000>(library, "cuGetProcAddress_v2");
  const auto bind = [&](auto& call, int version) {
    void* address = nullptr;
    look_up(call.name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
    if (!address)
      throw Error(cudaErrorInsufficientDriver,
                  text("the NVIDIA driver does not have {}", call.name));
    call.attempt = reinterpret_cast<decltype(call.attempt)>(address);
  };
#define MEKONG_BIND(name, version) bind(loaded.name, version);
  MEKONG_DRIVER_CALLS(MEKONG_BIND)
#undef MEKONG_BIND
  return loaded;
}

} // namespace

const Driver& driver() {
  static const Driver loaded = load();
  return loaded;
}

std::string describe(CUresult result) {
  const char* words = nullptr;
  driver().cuGetErrorString.attempt(result, &words);
  return words ? words : text("error {}", static_cast<int>(result));
}

// The two APIs give the same numbers to the same errors.
void check(CUresult result, const char* call) {
  if (result != CUDA_SUCCESS)
    throw Error(static_cast<cudaError_t>(result), text("{} (in {})", describe(result), call));
}

bool is_sticky(cudaError_t code) {
  // Some of them have no name in older toolkits.
  constexpr int codes[] = {214, 220, 226, 700, 702, 710, 714, 715,
                           716, 717, 718, 719, 721, 810, 911};
  return std::ranges::count(codes, static_cast<int>(code)) > 0;
}

} // namespace mekong::gpu
