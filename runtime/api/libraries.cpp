// The runtime's side of calls into cuBLAS and its kin.
#include "runtime/api/graphs/capture.h"
#include "runtime/libraries/library_call.h"

using namespace mekong;
using namespace mekong::api;
using libraries::Reach;
using libraries::Setting;

cudaError_t mekongLibrarySetting(Setting* setting) {
  return guarded([&] {
    Engine& running = engine();
    *setting = !running.interop()            ? Setting::no_gpu
               : running.device_count() == 1 ? Setting::one_gpu
                                             : Setting::gpu_and_more;
  });
}

cudaError_t mekongCallLibrary(const char* name, Reach reach, void (*call)(void*), void* context) {
  return guarded([&] {
    // The thread's context is current once it has entered the runtime.
    if (reach == Reach::no_memory && engine().interop()) return call(context);
    if (is_capturing_anywhere())
      throw Error(cudaErrorStreamCaptureUnsupported,
                  text("{} is not supported during a stream capture", name));
    engine().call_library(name, [&] { call(context); });
  });
}
