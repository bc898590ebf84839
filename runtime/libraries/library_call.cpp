#include "runtime/libraries/library_call.h"

#include "runtime/libraries/handle_table.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <vector>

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

struct Bindings {
  cudaStream_t stream = nullptr;
  std::map<std::string_view, const void*> pointers;
};

HandleTable<const void*, Bindings>& bindings() {
  static auto* const all = new HandleTable<const void*, Bindings>;
  return *all;
}

Bindings bindings_of(const void* handle) { return bindings().find(handle).value_or(Bindings{}); }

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

bool call(Entry& entry, Reach reach, Pointers pointers, void (*body)(void*), void* context) {
  if (!find(entry)) return false;
  if (InsideLibrary::is_so() || reach == Reach::no_device) {
    const InsideLibrary inside;
    body(context);
    return true;
  }
  Scope scope{reach};
  std::vector<const void*> reached;
  if (reach == Reach::arguments) {
    const Bindings bound = bindings_of(*pointers.begin());
    reached.assign(pointers.begin() + 1, pointers.end());
    for (const auto& [setter, pointer] : bound.pointers) reached.push_back(pointer);
    scope = {reach, bound.stream, reached};
  }
  const InsideLibrary inside;
  return mekongCallLibrary(entry.name, &scope, body, context) == cudaSuccess;
}

void give_up(const Entry& entry) {
  std::fprintf(stderr, "mekong: %s did not run, and has no way to say so\n", entry.name);
  std::exit(EXIT_FAILURE);
}

/// All calls share the driver's legacy stream, which the device orders with its own work.
cudaStream_t real_stream(cudaStream_t stream) { return depth > 1 ? stream : nullptr; }

void remember_stream(const void* handle, cudaStream_t stream) {
  bindings().set(handle, {stream, bindings_of(handle).pointers});
}

void recall_stream(const void* handle, cudaStream_t* stream) {
  if (stream && !InsideLibrary::is_so()) *stream = bindings_of(handle).stream;
}

void remember_pointer(const void* handle, std::string_view setter, const void* pointer) {
  Bindings bound = bindings_of(handle);
  bound.pointers[setter] = pointer;
  bindings().set(handle, bound);
}

void forget(const void* handle) { bindings().erase(handle); }

} // namespace mekong::libraries
