// The runtime's side of calls into cuBLAS and its kin.
#include "runtime/api/graphs/capture.h"
#include "runtime/libraries/library_call.h"

using namespace mekong;
using namespace mekong::api;

cudaError_t mekongCallLibrary(const char* name, void (*call)(void*), void* context) {
  return guarded([&] {
    if (is_capturing_anywhere())
      throw Error(cudaErrorStreamCaptureUnsupported,
                  text("{} is not supported during a stream capture", name));
    engine().call_library(name, [&] { call(context); });
  });
}
