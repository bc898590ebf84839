#include "mekc/tools/installation.h"

#include "mekc/support/files.h"
#include "mekc/support/messages.h"
#include "mekc/support/words.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Program.h>

#include <cstdlib>

namespace mekc {
namespace {

namespace fs = llvm::sys::fs;

std::string grandparent(llvm::StringRef path) {
  return llvm::sys::path::parent_path(llvm::sys::path::parent_path(path)).str();
}

std::string prefix() { return grandparent(own_program()); }

/// Where headers and libraries are. A conda environment keeps them only under `targets`.
std::string target_folder(const std::string& root) {
  const std::string target = root + "/targets/x86_64-linux";
  return !fs::exists(root + "/include/cuda_runtime_api.h") && fs::exists(target) ? target : root;
}

/// The first part that `root` lacks, or null.
const char* missing_part(const std::string& root) {
  if (const char* part = "include/cuda_runtime_api.h";
      !fs::exists(target_folder(root) + "/" + part))
    return part;
  for (const char* part : {"bin/ptxas", "bin/fatbinary", "nvvm/libdevice/libdevice.10.bc"})
    if (!fs::exists(root + "/" + part)) return part;
  return nullptr;
}

/// libmekong implements the runtime API of this release. An earlier one's headers give some calls
/// other parameters under the same name.
constexpr unsigned oldest_release = 13;

Toolkit open_toolkit(const std::string& root) {
  llvm::SmallString<128> real_root;
  check(llvm::errorCodeToError(fs::real_path(root, real_root)), root + ": ");
  Toolkit toolkit{.root = real_root.str().str()};

  const std::string header = read_file(toolkit.headers() + "/cuda_runtime_api.h");
  unsigned version = 0;
  llvm::StringRef digits = llvm::StringRef(header).split("#define CUDART_VERSION").second.ltrim();
  if (digits.consumeInteger(10, version))
    throw Failure("the CUDA toolkit at '" + root + "' does not say its version");
  toolkit.major = version / 1000;
  toolkit.minor = version % 1000 / 10;
  return toolkit;
}

Toolkit recent_enough(const Toolkit& toolkit) {
  if (toolkit.major >= oldest_release) return toolkit;
  throw Failure("the CUDA toolkit at '" + toolkit.root + "' is " + toolkit.version() + ", but " +
                std::to_string(oldest_release) +
                ".0 or later is needed; name one with --cuda-path= or CUDA_PATH");
}

} // namespace

std::string Toolkit::headers() const { return target_folder(root) + "/include"; }

std::string Toolkit::libraries() const {
  const std::string target = target_folder(root);
  return target + (fs::exists(target + "/lib64") ? "/lib64" : "/lib");
}

Toolkit find_toolkit(const std::string& requested) {
  if (!requested.empty()) {
    if (const char* part = missing_part(requested))
      throw Failure("no CUDA toolkit at '" + requested + "': it has no " + part);
    return recent_enough(open_toolkit(requested));
  }
  Words candidates;
  for (const char* variable : {"CUDA_PATH", "CUDA_HOME"})
    if (const char* root = std::getenv(variable)) candidates.emplace_back(root);
  candidates.emplace_back(MEKC_CUDA_ROOT);
  if (const auto ptxas = llvm::sys::findProgramByName("ptxas"))
    candidates.push_back(grandparent(*ptxas));
  candidates.emplace_back("/usr/local/cuda");
  std::optional<Toolkit> found;
  for (const std::string& root : candidates)
    if ((!found || found->major < oldest_release) && !missing_part(root))
      found = open_toolkit(root);
  if (found) return recent_enough(*found);
  throw Failure("no CUDA toolkit found; name one with --cuda-path= or CUDA_PATH");
}

std::string own_program() { return fs::getMainExecutable("mekc", nullptr); }
// A folder of its own, since -isystem /usr/include would break the C++ library's #include_next.
std::string own_headers() { return prefix() + "/include/mekc"; }
std::string patch_headers() { return own_headers() + "/patches"; }
std::string own_libraries() { return prefix() + "/lib"; }
std::string runtime_library() { return own_libraries() + "/libmekong.so"; }
std::string wrapper_library() { return own_libraries() + "/libmekong_libraries.so"; }

std::string llvm_tool(const std::string& name) { return MEKC_LLVM_TOOLS "/" + name; }
std::string llvm_libraries() { return MEKC_LLVM_LIBRARIES; }

} // namespace mekc
