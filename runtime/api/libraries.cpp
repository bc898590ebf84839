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

cudaError_t mekongCallLibrary(const char* name, const libraries::Scope* scope, void (*call)(void*),
                              void* context) {
  return guarded([&] {
    // The thread's context is current once it has entered the runtime.
    if (scope->reach == Reach::no_memory && engine().interop()) return call(context);
    const bool is_narrow = scope->reach == Reach::arguments;
    if (is_capturing_anywhere())
      throw Error(cudaErrorStreamCaptureUnsupported,
                  text("{} is not supported during a stream capture", name));
    if (is_narrow)
      engine().call_library(name, [&] { call(context); }, scope->stream, scope->pointers);
    else
      engine().call_library(name, [&] { call(context); });
  });
}

cudaError_t mekongAllocationOf(const void* pointer, const void** start) {
  return guarded([&] {
    const std::optional<MemoryExtent> found = engine().find(pointer);
    *start = found ? found->pointer : nullptr;
  });
}

cudaError_t mekongSpreadOf(const void* pointer, unsigned* devices) {
  return guarded([&] { *devices = engine().spread_of(pointer); });
}
