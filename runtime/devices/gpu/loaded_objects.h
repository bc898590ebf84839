// What the executable and the shared libraries of this process ask of each other.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mekong::gpu {

struct LoadedObject {
  std::string path; ///< Empty for the executable.
  std::uintptr_t base = 0;
  std::vector<std::string> needed_libraries, imports;
  /// If it can look symbols up at run time, the first of the given words that its constants hold.
  std::string_view mentioned;

  std::string_view file_name() const;
  bool has_import(std::string_view prefix) const;
  /// Whether it may load further CUDA code.
  bool may_load_plugins() const {
    return has_import("dlopen") && (path.empty() || has_import("cuda"));
  }
};

/// Grows whenever an object is loaded. It is cheap enough for every call.
std::uint64_t count_of_loads();

/// Reads the objects for whose path and base `is_wanted` holds. That runs under the loader's lock.
std::vector<LoadedObject> read_objects(const std::function<bool(const LoadedObject&)>& is_wanted,
                                       std::span<const std::string_view> words = {});

/// All but mekc's own libraries.
std::vector<LoadedObject> read_programs_objects();

/// Makes the object at `base` call `function` instead of the one that it imports as `symbol`.
void redirect_imports(std::string_view symbol, const void* function, std::uintptr_t base);

/// Puts `replacement` wherever the loader has bound an import to the exported function `original`,
/// and makes every later look-up give it too, be that the loader's own, `dlsym`'s or `dlvsym`'s.
void redirect_export(const void* original, const void* replacement);

/// Shows `replace` the name and address of each function that `library`, from `dlopen`, exports.
/// Every later look-up gives what it returns. False if the system does not allow that.
bool replace_exports(void* library,
                     const std::function<const void*(const char*, const void*)>& replace);

/// Only the path and base of the object that holds this address. Unlike `dladdr`, it does not wait
/// for a `dlopen` in another thread.
LoadedObject object_at(const void* address);

/// The folders in which the loader looks for a library that this code opens.
std::vector<std::string> search_path_of(const void* code);

/// The path of the object that defines `symbol` for libmekong, or an empty string.
std::string provider_of(const char* symbol);

} // namespace mekong::gpu
