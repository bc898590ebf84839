#include "mekc/queries.h"

#include "mekc/messages.h"

#include <llvm/Config/llvm-config.h>

namespace mekc {
namespace {

void print_version(const Options& options) {
  llvm::outs() << "mekc " MEKC_VERSION ", on LLVM " LLVM_VERSION_STRING "\n";
  try {
    const Toolkit toolkit = find_toolkit(options.cuda_path);
    // Build systems look for these words before they use nvcc's flags.
    llvm::outs() << "Compatible with nvcc: NVIDIA (R) Cuda compiler driver\n"
                 << "Cuda compilation tools, release " << toolkit.version() << ", V"
                 << toolkit.version() << ".0\n";
  } catch (const Failure& missing) {
    print_message("note", missing.what());
  }
}

} // namespace

void answer_query(const Options& options) {
  switch (options.query) {
  case Query::none:
    break;
  case Query::help:
    print_help();
    break;
  case Query::version:
    print_version(options);
    break;
  case Query::cflags:
    llvm::outs() << shell_line(flags_to_compile_rewritten()) << "\n";
    break;
  case Query::libs:
    llvm::outs() << shell_line(flags_to_link_rewritten()) << "\n";
    break;
  case Query::real_architectures:
  case Query::virtual_architectures:
    for (const Architecture& each : supported_architectures(find_toolkit(options.cuda_path)))
      llvm::outs() << (options.query == Query::real_architectures ? each.real_name()
                                                                  : each.virtual_name())
                   << "\n";
    break;
  }
}

void print_settings(const Toolchain& toolchain) {
  const Toolkit& toolkit = toolchain.toolkit();
  const Toolkit shown = with_own_runtime(toolkit);
  const std::string libraries = "\"-L" + shown.libraries() + "\" \"" + runtime_library() + "\"";
  llvm::errs() << "#$ TOP=" << shown.root << "\n"
               << "#$ INCLUDES=\"-I" << patch_headers() << "\" \"-I" << toolkit.headers() << "\"\n"
               << "#$ LIBRARIES=" << libraries << "\n";
  for (const GpuTarget& target : toolchain.targets())
    llvm::errs() << "#$ TARGET=-arch " << target.architecture.virtual_name() << "\n";
  // CMake links CUDA programs with the command that it finds beside LIBRARIES.
  llvm::errs() << "\"" << own_program() << "\" " << libraries << "\n";
}

} // namespace mekc
