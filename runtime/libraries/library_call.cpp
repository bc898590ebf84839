#include "runtime/libraries/library_call.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <mutex>

namespace mekong::libraries {
namespace {

thread_local unsigned depth = 0;

bool find(Entry& entry) {
  const std::atomic_ref function(entry.function);
  if (function.load()) return true;
  void* found = dlsym(RTLD_NEXT, entry.name);
  if (void* const library = found ? nullptr : dlopen(entry.library, RTLD_LAZY))
    found = dlsym(library, entry.name);
  if (!found) std::fprintf(stderr, "mekong: cannot find %s: %s\n", entry.name, dlerror());
  void* none = nullptr;
  function.compare_exchange_strong(none, found);
  return found;
}

using StreamsByHandle = std::map<std::uintptr_t, cudaStream_t>;

void with_streams(const std::function<void(StreamsByHandle&)>& action) {
  static std::mutex mutex;
  static auto* const by_handle = new StreamsByHandle;
  if (depth > 0) return;
  const std::lock_guard guard(mutex);
  action(*by_handle);
}

} // namespace

Setting setting() {
  Setting found = Setting::no_gpu;
  mekongLibrarySetting(&found);
  return found;
}

bool has_real_library() { return InsideLibrary::is_so() || setting() != Setting::no_gpu; }

InsideLibrary::InsideLibrary() { ++depth; }
InsideLibrary::~InsideLibrary() { --depth; }
bool InsideLibrary::is_so() { return depth > 0; }

bool call(Entry& entry, Reach reach, void (*body)(void*), void* context) {
  if (!find(entry)) return false;
  bool ran = true;
  if (depth++ > 0)
    body(context);
  else
    ran = mekongCallLibrary(entry.name, reach, body, context) == cudaSuccess;
  --depth;
  return ran;
}

void give_up(const Entry& entry) {
  std::fprintf(stderr, "mekong: %s did not run, and has no way to say so\n", entry.name);
  std::exit(EXIT_FAILURE);
}

/// All calls share the driver's legacy stream, which the device orders with its own work.
cudaStream_t real_stream(cudaStream_t stream) { return depth > 1 ? stream : nullptr; }

void remember_stream(std::uintptr_t handle, cudaStream_t stream) {
  with_streams([&](auto& by_handle) { by_handle[handle] = stream; });
}

void recall_stream(std::uintptr_t handle, cudaStream_t* stream) {
  with_streams([&](auto& by_handle) {
    if (stream) *stream = by_handle[handle];
  });
}

} // namespace mekong::libraries
