// A library that the program loads late may call the driver before it calls the runtime. So every
// way to the C library's `dlopen` and `dlmopen` leads through here, which first makes all memory
// current on the home GPU. libmekong exports both, and has look-ups of the C library's own give
// further entries. Each entry goes on to the function that it stands for, so that another library
// which stands before `dlopen` can use them without coming back to itself.
#include "runtime/api/plugins.h"

#include "runtime/api/api.h"
#include "runtime/devices/gpu/loaded_objects.h"
#include "runtime/devices/gpu/outsiders.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>

#include <filesystem>

namespace {

using Open = void* (*)(const char*, int);
using OpenIn = void* (*)(Lmid_t, const char*, int);

/// The definition that the program would get without libmekong's.
template <class Function>
Function next_definition(const char* name) {
  // A guard around this would be held while `dlsym` waits for the loader's lock.
  static std::atomic<Function> known = nullptr;
  if (!known) known = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
  // If it does not follow this library, it comes first.
  if (!known) known = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name));
  return known;
}

Open next_dlopen() { return next_definition<Open>("dlopen"); }
OpenIn next_dlmopen() { return next_definition<OpenIn>("dlmopen"); }

// They are set while this library is loaded.
Open libc_dlopen = nullptr;
OpenIn libc_dlmopen = nullptr;

// This library's own references to its functions are bound when it is linked.
const bool is_first_dlopen = dlsym(RTLD_DEFAULT, "dlopen") == reinterpret_cast<void*>(&dlopen);

bool is_loaded(const char* file) {
  void* const library = libc_dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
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
void* open_unless_outsider(const char* file, int mode, const void* caller) {
  void* const library = libc_dlopen(resolved(file, caller).c_str(), mode);
  const std::optional<std::string> outsider = library ? mekong::gpu::find_outsider() : std::nullopt;
  if (!outsider) return library;
  mekong::log(mekong::Topic::always,
              "'{}' is not loaded: {}, but the program's memory cannot be brought to one GPU", file,
              *outsider);
  dlclose(library);
  // A failure of the loader's own leaves the program something to get from `dlerror`.
  return libc_dlopen(mekong::text("{} (refused by libmekong)", file).c_str(), mode);
}

void* wary_dlopen(const char* file, int mode) {
  return open_unless_outsider(file, mode, __builtin_return_address(0));
}

void* wary_dlmopen(Lmid_t /*space*/, const char* file, int mode) {
  return open_unless_outsider(file, mode, __builtin_return_address(0));
}

/// Gathers memory if this call may bring an outsider. False if that fails.
bool prepare_for(const char* file, int mode, const void* caller) {
  mekong::Engine* const engine = mekong::api::running_engine();
  const bool may_bring_outsider = engine && engine->interop() && file && !(mode & RTLD_NOLOAD) &&
                                  mekong::gpu::is_programs_code(caller) && !is_loaded(file);
  return !may_bring_outsider || engine->expect_plugin();
}

/// A library in another namespace gets a copy of the driver, which knows no memory of the program.
bool prepare_for(Lmid_t space, const char* file, int mode, const void* caller) {
  return space != LM_ID_BASE || prepare_for(file, mode, caller);
}

} // namespace

// These take an entry's arguments and its caller, and return the function that is to do the
// loading.
extern "C" {

[[gnu::used, gnu::visibility("hidden")]] Open choose_dlopen(const char* file, int mode,
                                                            long /*unused*/, const void* caller) {
  return prepare_for(file, mode, caller) ? next_dlopen() : wary_dlopen;
}

[[gnu::used, gnu::visibility("hidden")]] Open
choose_libc_dlopen(const char* file, int mode, long /*unused*/, const void* caller) {
  return prepare_for(file, mode, caller) ? libc_dlopen : wary_dlopen;
}

[[gnu::used, gnu::visibility("hidden")]] OpenIn choose_dlmopen(Lmid_t space, const char* file,
                                                               int mode, const void* caller) {
  return prepare_for(space, file, mode, caller) ? next_dlmopen() : wary_dlmopen;
}

[[gnu::used, gnu::visibility("hidden")]] OpenIn choose_libc_dlmopen(Lmid_t space, const char* file,
                                                                    int mode, const void* caller) {
  return prepare_for(space, file, mode, caller) ? libc_dlmopen : wary_dlmopen;
}

} // extern "C"

// The loader takes its search path from the return address, so an entry must jump and not call.
#define MEKONG_JUMP_TO_RESULT_OF(chooser)                                                          \
  asm("push %rdi\n"                                                                                \
      "push %rsi\n"                                                                                \
      "push %rdx\n"                                                                                \
      "mov 24(%rsp), %rcx\n"                                                                       \
      "call " #chooser "\n"                                                                        \
      "pop %rdx\n"                                                                                 \
      "pop %rsi\n"                                                                                 \
      "pop %rdi\n"                                                                                 \
      "jmp *%rax")

extern "C" [[gnu::naked]] void* dlopen(const char* /*file*/, int /*mode*/) noexcept {
  MEKONG_JUMP_TO_RESULT_OF(choose_dlopen);
}

extern "C" [[gnu::naked]] void* dlmopen(Lmid_t /*space*/, const char* /*file*/,
                                        int /*mode*/) noexcept {
  MEKONG_JUMP_TO_RESULT_OF(choose_dlmopen);
}

namespace {

[[gnu::naked]] void libc_dlopen_entry() { MEKONG_JUMP_TO_RESULT_OF(choose_libc_dlopen); }
[[gnu::naked]] void libc_dlmopen_entry() { MEKONG_JUMP_TO_RESULT_OF(choose_libc_dlmopen); }

/// A program may look these functions up long before its first call of CUDA.
[[gnu::constructor]] void stand_in_for_libc() {
  // This also fixes the next definitions, while a look-up still gives the C library's own.
  libc_dlopen = next_dlopen();
  libc_dlmopen = next_dlmopen();
  void* const libc =
      libc_dlopen(__GLIBC_PREREQ(2, 34) ? LIBC_SO : LIBDL_SO, RTLD_LAZY | RTLD_NOLOAD);
  if (!libc) return;
  void* const open = dlsym(libc, "dlopen");
  void* const open_in = dlsym(libc, "dlmopen");
  libc_dlopen = reinterpret_cast<Open>(open);
  libc_dlmopen = reinterpret_cast<OpenIn>(open_in);
  mekong::gpu::redirect_export(open, reinterpret_cast<const void*>(&libc_dlopen_entry));
  mekong::gpu::redirect_export(open_in, reinterpret_cast<const void*>(&libc_dlmopen_entry));
  dlclose(libc);
}

/// Spares the object that `entry` goes on to. In a program at a fixed address that takes the
/// function's address, the next definition is a stub that jumps through that very import.
template <class Entry, class Function>
void redirect_to(Entry* entry, Function* next, const char* name, std::uintptr_t base) {
  Dl_info unused{};
  void* holder = nullptr;
  if (dladdr1(reinterpret_cast<void*>(next), &unused, &holder, RTLD_DL_LINKMAP) &&
      static_cast<const link_map*>(holder)->l_addr == base)
    return;
  mekong::gpu::redirect_imports(name, reinterpret_cast<const void*>(entry), base);
}

} // namespace

void mekong::api::watch_for_plugins() {
  if (is_first_dlopen) return;
  static std::atomic<std::uint64_t> watched_loads = 0;
  const std::uint64_t loads = gpu::count_of_loads();
  if (watched_loads == loads) return;
  for (const gpu::LoadedObject& object : gpu::read_objects([](const auto&) { return true; })) {
    redirect_to(&dlopen, next_dlopen(), "dlopen", object.base);
    redirect_to(&dlmopen, next_dlmopen(), "dlmopen", object.base);
  }
  watched_loads = loads;
}
