#include "runtime/libraries/driver_calls.h"

#include <dlfcn.h>

#include <algorithm>

namespace mekong::libraries {

void* find_in_driver(const char* name, int version) {
  static const auto find = reinterpret_cast<decltype(&cuGetProcAddress)>(
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), "cuGetProcAddress_v2"));
  void* function = nullptr;
  if (find) find(name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  return function;
}

void* Workspace::at_least(std::size_t bytes, CUstream stream) {
  if (!memory_ || bytes > bytes_) {
    if (memory_ && MEKONG_CALL_DRIVER(cuStreamSynchronize, 2000, stream))
      MEKONG_CALL_DRIVER(cuMemFree, 3020, memory_);
    bytes_ = std::max<std::size_t>(bytes, 1);
    if (!MEKONG_CALL_DRIVER(cuMemAlloc, 3020, &memory_, bytes_)) memory_ = 0;
  }
  return reinterpret_cast<void*>(memory_);
}

} // namespace mekong::libraries
