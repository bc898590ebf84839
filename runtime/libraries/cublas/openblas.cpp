// OpenBLAS, which runs cuBLAS's functions on CPU devices. It is loaded on first use.
#include "runtime/libraries/cublas/blas.h"

#include <dlfcn.h>

namespace mekong::libraries {
namespace {

void* open_library() {
  constexpr const char* name = "libopenblas.so.0";
  // A program that uses it for itself keeps its own number of threads.
  if (void* const loaded = dlopen(name, RTLD_LAZY | RTLD_NOLOAD)) return loaded;
  void* const library = dlopen(name, RTLD_LAZY);
  // Each of a device's threads takes its own blocks of a call.
  if (library) reinterpret_cast<void (*)(int)>(dlsym(library, "openblas_set_num_threads"))(1);
  return library;
}

void* library() {
  static void* const opened = open_library();
  return opened;
}

} // namespace

const char* obstacle_to_openblas() {
  return library() ? nullptr
                   : "CPU devices need libopenblas.so.0 for it; install the package libopenblas0";
}

void* find_cblas(const std::string& name) { return dlsym(library(), ("cblas_" + name).c_str()); }

} // namespace mekong::libraries
