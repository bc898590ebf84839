#include "mekc/tools/toolkit_view.h"

#include "mekc/support/files.h"
#include "mekc/support/messages.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/xxhash.h>

#include <unistd.h>

#include <filesystem>
#include <map>

namespace mekc {
namespace {

namespace fs = std::filesystem;

/// From each link's place in the view to its target.
using Links = std::map<fs::path, fs::path>;

constexpr const char* driver_stub = "lib64/stubs/libcuda_stub.so";

Links plan_links(const Toolkit& toolkit) {
  Links links{{"include", toolkit.headers()},
              {"nvvm", toolkit.root + "/nvvm"},
              {"bin/nvcc", own_program()},
              {"lib64/libmekong.so", runtime_library()}};
  const auto link_each = [&](const fs::path& folder, const fs::path& place, const char* except) {
    std::error_code absent;
    for (const fs::path& file : fs::directory_iterator(folder, absent))
      if (!file.filename().string().starts_with(except))
        links.emplace(place / file.filename(), file);
  };
  link_each(toolkit.root + "/bin", "bin", "nvcc");
  link_each(toolkit.libraries(), "lib64", "libcudart");
  // The driver's stub gets a script in front of it, so its folder cannot be a link.
  links.erase("lib64/stubs");
  link_each(toolkit.libraries() + "/stubs", "lib64/stubs", "libcuda.so");
  if (const std::string driver = toolkit.libraries() + "/stubs/libcuda.so"; fs::exists(driver))
    links.emplace(driver_stub, driver);
  return links;
}

/// Not the cache, since the programs that a build system links load libmekong through the view.
fs::path views_folder() {
  if (const char* data = std::getenv("XDG_DATA_HOME"); data && *data == '/')
    return fs::path(data) / "mekc/toolkits";
  llvm::SmallString<128> home;
  if (!llvm::sys::path::home_directory(home))
    throw Failure("there is no home folder for a view of the toolkit; set XDG_DATA_HOME");
  return fs::path(home.c_str()) / ".local/share/mekc/toolkits";
}

/// It appears whole, so that builds may race to make it.
void make_view(const fs::path& view, const Links& links) {
  const fs::path partial = view.string() + ".tmp" + std::to_string(getpid());
  fs::remove_all(partial);
  for (const auto& [place, target] : links) {
    fs::create_directories((partial / place).parent_path());
    fs::create_symlink(target, partial / place);
  }
  // Linker scripts. C programs link with gcc, but Clang's objects may need the C++ library.
  for (const char* name : {"lib64/libcudart.so", "lib64/libcudart_static.a"})
    write_file(partial / name, "INPUT(libmekong.so AS_NEEDED(-lstdc++))\n");
  // libmekong answers some of the driver's calls, so that a program may start without one.
  if (links.contains(driver_stub))
    write_file(partial / "lib64/stubs/libcuda.so", "INPUT(\"" + runtime_library() +
                                                       "\" AS_NEEDED(\"" +
                                                       links.at(driver_stub).string() + "\"))\n");
  std::error_code lost_the_race;
  fs::rename(partial, view, lost_the_race);
  fs::remove_all(partial);
}

} // namespace

Toolkit with_own_runtime(const Toolkit& toolkit) try {
  const Links links = plan_links(toolkit);
  std::string identity;
  for (const auto& [place, target] : links) identity.append(target).push_back('\0');
  const fs::path view = views_folder() / llvm::utohexstr(llvm::xxh3_64bits(identity), true);
  if (!fs::exists(view)) make_view(view, links);
  return {fs::canonical(view), toolkit.major, toolkit.minor};
} catch (const fs::filesystem_error& error) {
  throw Failure("cannot make a view of the toolkit in '" + views_folder().string() +
                "': " + error.code().message());
}

} // namespace mekc
