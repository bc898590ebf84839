// Device IR to vectorised host code.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Support/Error.h>

#include <memory>
#include <string>

namespace mekc::cpugen {

struct Options {
  std::string cpu = "native"; ///< An LLVM processor name.
  std::string linker;         ///< Path of ld.lld.
  /// Path of the toolkit's libdevice.10.bc. If empty, that of the toolkit that mekc was built with.
  std::string libdevice;
  bool compile_quickly = false; ///< Write only thread code, and do not optimise its machine code.
  unsigned threads = 0;         ///< Zero means one for each core.
  llvm::raw_ostream* listing = nullptr; ///< If set, receives the final IR.
};

/// Marks a `__shared__` variable that does not count against a kernel's shared memory.
inline constexpr const char* reserved_attribute = "mekc-reserved";

/// Writes the CPU image of `device_code` to `path`, as a shared object for `mekong::cpu::Image`.
/// The module is Clang's unoptimised NVPTX output, with line tables and without libdevice.
llvm::Error write_cpu_image(std::unique_ptr<llvm::Module> device_code, const Options& options,
                            const std::string& path);

} // namespace mekc::cpugen
