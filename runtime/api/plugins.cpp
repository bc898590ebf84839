// A library that the program loads late may call the driver before it calls the runtime. So this
// `dlopen` stands before the C library's, and first makes all memory current on the home GPU.
#include "runtime/api/plugins.h"

#include "runtime/api/api.h"
#include "runtime/devices/gpu/loaded_objects.h"
#include "runtime/devices/gpu/outsiders.h"

#include <dlfcn.h>

#include <filesystem>

namespace {

using Open = void* (*)(const char*, int);

Open real_dlopen() {
  // A guard around this would be held while `dlsym` waits for the loader's lock.
  static std::atomic<Open> known = nullptr;
  if (!known) known = reinterpret_cast<Open>(dlsym(RTLD_NEXT, "dlopen"));
  // If it does not follow this library, it comes first.
  if (!known) known = reinterpret_cast<Open>(dlsym(RTLD_DEFAULT, "dlopen"));
  return known;
}

// This library's own references to its functions are bound when it is linked.
const bool is_first_dlopen = dlsym(RTLD_DEFAULT, "dlopen") == reinterpret_cast<void*>(&dlopen);

bool is_loaded(const char* file) {
  void* const library = real_dlopen()(file, RTLD_LAZY | RTLD_NOLOAD);
  if (library) dlclose(library);
  return library != nullptr;
}

/// The file that the loader would choose, if `caller` asked for it.
std::string resolved(std::string file, const void* caller) {
  for (const std::string_view origin : {"$ORIGIN", "${ORIGIN}"})
    if (Dl_info object{}; file.starts_with(origin) && dladdr(caller, &object))
      return file.replace(0, origin.size(),
                          std::filesystem::canonical(object.dli_fname).parent_path());
  if (file.find('/') != std::string::npos) return file;
  for (const std::filesystem::path folder : mekong::gpu::search_path_of(caller))
    if (std::error_code unused; std::filesystem::exists(folder / file, unused))
      return folder / file;
  return file;
}

/// For when memory could not be gathered, so that such a library would see stale data.
void* open_unless_outsider(const char* file, int mode) {
  void* const library = real_dlopen()(resolved(file, __builtin_return_address(0)).c_str(), mode);
  const std::optional<std::string> outsider = library ? mekong::gpu::find_outsider() : std::nullopt;
  if (!outsider) return library;
  mekong::log(mekong::Topic::always,
              "'{}' is not loaded: {}, but the program's memory cannot be brought to one GPU", file,
              *outsider);
  dlclose(library);
  // A failure of the loader's own leaves the program something to get from `dlerror`.
  return real_dlopen()(mekong::text("{} (refused by libmekong)", file).c_str(), mode);
}

} // namespace

/// Returns the function that is to do the loading.
extern "C" [[gnu::used, gnu::visibility("hidden")]] Open prepare_dlopen(const char* file, int mode,
                                                                        const void* caller) {
  mekong::Engine* const engine = mekong::api::running_engine();
  const bool may_bring_outsider = engine && engine->interop() && file && !(mode & RTLD_NOLOAD) &&
                                  mekong::gpu::is_programs_code(caller) && !is_loaded(file);
  return may_bring_outsider && !engine->expect_plugin() ? open_unless_outsider : real_dlopen();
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

void mekong::api::watch_for_plugins() {
  if (is_first_dlopen) return;
  static std::atomic<std::uint64_t> watched_loads = 0;
  const std::uint64_t loads = gpu::count_of_loads();
  if (watched_loads == loads) return;
  for (const gpu::LoadedObject& object : gpu::read_objects([](const auto&) { return true; }))
    gpu::redirect_imports("dlopen", reinterpret_cast<const void*>(&dlopen), object.base);
  watched_loads = loads;
}
