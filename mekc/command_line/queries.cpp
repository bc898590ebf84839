#include "mekc/command_line/queries.h"

#include "mekc/support/messages.h"
#include "mekc/tools/toolkit_view.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/Support/Format.h>
#include <mekong/machine.h>

#include <dlfcn.h>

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

void print_finding(const char* subject, const char* finding) {
  llvm::outs() << llvm::left_justify(subject, 10) << finding << "\n";
}

/// The runtime speaks for itself, so that this is what a program would find.
void print_info(const Options& options) {
  print_finding("mekc", (MEKC_VERSION " at " + own_program()).c_str());
  print_finding("LLVM", (LLVM_VERSION_STRING " at " + llvm_libraries()).c_str());
  try {
    const Toolkit toolkit = find_toolkit(options.cuda_path);
    print_finding("toolkit", ("CUDA " + toolkit.version() + " at " + toolkit.root).c_str());
  } catch (const Failure& missing) {
    print_finding("toolkit", missing.what());
  }
  llvm::outs().flush();
  void* const runtime = dlopen(runtime_library().c_str(), RTLD_NOW);
  void* const describe = runtime ? dlsym(runtime, "mekongDescribeMachine") : nullptr;
  if (!describe) throw Failure(std::string("cannot load the runtime: ") + dlerror());
  reinterpret_cast<decltype(&mekongDescribeMachine)>(describe)(print_finding);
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
  case Query::info:
    print_info(options);
    break;
  case Query::toolkit_root:
    llvm::outs() << with_own_runtime(find_toolkit(options.cuda_path)).root << "\n";
    break;
  case Query::cflags:
    llvm::outs() << shell_line(flags_to_compile_rewritten()) << "\n";
    break;
  case Query::libs:
    llvm::outs() << shell_line(flags_to_link_rewritten()) << "\n";
    break;
  case Query::real_architectures:
  case Query::virtual_architectures:
    for (const Architecture& each : supported_architectures())
      llvm::outs() << (options.query == Query::real_architectures ? each.real_name()
                                                                  : each.virtual_name())
                   << "\n";
    break;
  }
}

void print_settings(const Toolchain& toolchain) {
  const Toolkit& toolkit = toolchain.toolkit();
  Toolkit shown = toolkit;
  try {
    shown = with_own_runtime(toolkit);
  } catch (const Failure& failure) {
    print_message("warning",
                  failure.what() + std::string("; a build system may link NVIDIA's runtime"));
  }
  const std::string libraries = "\"-L" + shown.libraries() + "\" \"" + runtime_library() + "\"";
  llvm::errs() << "#$ TOP=" << shown.root << "\n"
               << "#$ INCLUDES=\"-I" << patch_headers() << "\" \"-I" << toolkit.headers() << "\"\n"
               << "#$ LIBRARIES=" << libraries << "\n";
  for (const GpuTarget& target : toolchain.targets())
    llvm::errs() << "#$ TARGET=-arch " << target.architecture.virtual_name() << "\n";
  // From a line like a linker's, CMake learns what to add when another compiler links CUDA objects.
  // It passes on whatever follows `-l`, and ignores a shared library or a run path in other forms.
  llvm::errs() << shell_line({"ld", "-L" + shown.libraries(), "-l" + runtime_library(),
                              "-l" + shell_line({"-Wl,-rpath," + own_libraries()})})
               << "\n";
  // CMake links CUDA programs with the command that it finds beside LIBRARIES.
  llvm::errs() << "\"" << own_program() << "\" " << libraries << "\n";
}

} // namespace mekc
