// Where mekc's own parts, LLVM's tools and the CUDA toolkit are.
#pragma once

#include <string>

namespace mekc {

struct Toolkit {
  std::string root;
  unsigned major = 0, minor = 0;

  std::string tool(const std::string& name) const { return root + "/bin/" + name; }
  std::string headers() const;
  std::string libraries() const;
  std::string libdevice_folder() const { return root + "/nvvm/libdevice"; }
  std::string version() const { return std::to_string(major) + "." + std::to_string(minor); }
};

/// Uses `requested` if it is not empty. Otherwise tries CUDA_PATH, CUDA_HOME, the toolkit that mekc
/// was built with, the one on PATH, and /usr/local/cuda. Throws Failure if none is recent enough.
Toolkit find_toolkit(const std::string& requested);

/// These lie relative to the running program, so an installation can be moved.
std::string own_program();
std::string own_headers();
std::string patch_headers();
std::string own_libraries();
std::string runtime_library();
std::string wrapper_library(); ///< Stands in front of cuBLAS and its kin.

std::string llvm_tool(const std::string& name);
std::string llvm_libraries();

} // namespace mekc
