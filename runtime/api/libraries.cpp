// The runtime's side of calls into cuBLAS and its kin.
#include "runtime/api/graphs/capture.h"
#include "runtime/libraries/library_call.h"

#include <dlfcn.h>

using namespace mekong;
using namespace mekong::api;

void api::require_wrapped_libraries() {
  for (const char* name : {"cublasCreate_v2", "cublasLtCreate", "cufftCreate",
                           "curandCreateGenerator", "cusparseCreate", "cusolverDnCreate",
                           "cudnnCreate", "ncclGetVersion", "nppGetLibVersion"}) {
    Dl_info found{};
    const void* const function = dlsym(RTLD_DEFAULT, name);
    if (function && dladdr(function, &found) &&
        std::string_view(found.dli_fname).find("libmekong_libraries") == std::string_view::npos)
      throw Error(cudaErrorNotSupported,
                  text("{} would see stale data: only the libraries that libmekong_libraries wraps "
                       "are supported, and it must be linked before them",
                       found.dli_fname));
  }
}

cudaError_t mekongCallLibrary(const char* name, void (*call)(void*), void* context) {
  return guarded([&] {
    if (is_capturing_anywhere())
      throw Error(cudaErrorStreamCaptureUnsupported,
                  text("{} is not supported during a stream capture", name));
    engine().call_library(name, [&] { call(context); });
  });
}
