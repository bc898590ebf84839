// A library that the program loads late may call the driver before it calls the runtime. So this
// `dlopen` stands before the C library's, and first makes all memory current on the home GPU.
#include "runtime/api/api.h"
#include "runtime/devices/gpu/outsiders.h"

#include <dlfcn.h>

namespace {

using Open = void* (*)(const char*, int);

Open find_real_dlopen() {
  void* const next = dlsym(RTLD_NEXT, "dlopen");
  // If it does not follow this library, it comes first, and only libmekong's own calls get here.
  return reinterpret_cast<Open>(next ? next : dlsym(RTLD_DEFAULT, "dlopen"));
}

bool is_loaded(Open open, const char* file) {
  void* const library = open(file, RTLD_LAZY | RTLD_NOLOAD);
  if (library) dlclose(library);
  return library != nullptr;
}

} // namespace

/// Returns the function that is to do the loading.
extern "C" [[gnu::used, gnu::visibility("hidden")]] Open prepare_dlopen(const char* file, int mode,
                                                                        const void* caller) {
  // A guard around this would be held while `dlsym` waits for the loader's lock.
  static std::atomic<Open> known = nullptr;
  if (!known) known = find_real_dlopen();
  const Open open = known;
  mekong::Engine* const engine = mekong::api::running_engine();
  if (engine && engine->interop() && file && !(mode & RTLD_NOLOAD) &&
      mekong::gpu::is_programs_code(caller) && !is_loaded(open, file))
    engine->expect_plugin();
  return open;
}

// The loader takes its search path from the return address, so this must jump and not call.
extern "C" [[gnu::naked]] void* dlopen(const char* /*file*/, int /*mode*/) noexcept {
  asm("push %rdi\n"
      "push %rsi\n"
      "mov 16(%rsp), %rdx\n"
      "sub $8, %rsp\n"
      "call prepare_dlopen\n"
      "add $8, %rsp\n"
      "pop %rsi\n"
      "pop %rdi\n"
      "jmp *%rax");
}
