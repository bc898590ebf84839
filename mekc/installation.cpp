#include "mekc/installation.h"

#include "mekc/files.h"
#include "mekc/messages.h"
#include "mekc/words.h"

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

/// The first part that `root` lacks, or null.
const char* missing_part(const std::string& root) {
  for (const char* part : {"include/cuda_runtime_api.h", "bin/ptxas", "bin/fatbinary",
                           "nvvm/libdevice/libdevice.10.bc"})
    if (!fs::exists(root + "/" + part)) return part;
  return nullptr;
}

Toolkit open_toolkit(const std::string& root) {
  llvm::SmallString<128> real_root;
  check(llvm::errorCodeToError(fs::real_path(root, real_root)), root + ": ");
  Toolkit toolkit{.root = real_root.str().str()};

  const std::string header = read_file(toolkit.headers() + "/cuda_runtime_api.h");
  unsigned version = 0;
  llvm::StringRef digits = llvm::StringRef(header).split("#define CUDART_VERSION").second.ltrim();
  if (digits.consumeInteger(10, version) || version < 12000)
    throw Failure("the CUDA toolkit at '" + root + "' is older than 12.0");
  toolkit.major = version / 1000;
  toolkit.minor = version % 1000 / 10;
  return toolkit;
}

} // namespace

std::string Toolkit::libraries() const {
  return root + (fs::exists(root + "/lib64") ? "/lib64" : "/lib");
}

Toolkit find_toolkit(const std::string& requested) {
  if (!requested.empty()) {
    if (const char* part = missing_part(requested))
      throw Failure("no CUDA toolkit at '" + requested + "': it has no " + part);
    return open_toolkit(requested);
  }
  Words candidates;
  for (const char* variable : {"CUDA_PATH", "CUDA_HOME"})
    if (const char* root = std::getenv(variable)) candidates.emplace_back(root);
  candidates.emplace_back(MEKC_CUDA_ROOT);
  if (const auto ptxas = llvm::sys::findProgramByName("ptxas"))
    candidates.push_back(grandparent(*ptxas));
  candidates.emplace_back("/usr/local/cuda");
  for (const std::string& root : candidates)
    if (!missing_part(root)) return open_toolkit(root);
  throw Failure("no CUDA toolkit found; name one with --cuda-path= or CUDA_PATH");
}

Toolkit with_own_runtime(Toolkit toolkit) {
  const std::string view = own_libraries() + "/mekc/toolkit";
  if (fs::equivalent(view + "/include", toolkit.headers())) toolkit.root = view;
  return toolkit;
}

std::string own_program() { return fs::getMainExecutable("mekc", nullptr); }
std::string own_headers() { return prefix() + "/include"; }
std::string patch_headers() { return prefix() + "/include/mekc/patches"; }
std::string own_libraries() { return prefix() + "/lib"; }
std::string runtime_library() { return own_libraries() + "/libmekong.so"; }

std::string llvm_tool(const std::string& name) { return MEKC_LLVM_TOOLS "/" + name; }
std::string llvm_libraries() { return MEKC_LLVM_LIBRARIES; }

} // namespace mekc
