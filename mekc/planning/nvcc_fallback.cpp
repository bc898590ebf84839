#include "mekc/planning/nvcc_fallback.h"

#include "mekc/support/messages.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Regex.h>

#include <filesystem>

namespace mekc {
namespace {

/// NVIDIA's own, also when the toolkit is a view in which mekc has that name. Empty if it is
/// absent.
std::string find_nvcc(const Toolkit& toolkit) {
  namespace fs = std::filesystem;
  std::error_code absent;
  const fs::path nvcc = fs::canonical(toolkit.tool("ptxas"), absent).replace_filename("nvcc");
  const bool is_complete =
      fs::exists(nvcc, absent) && fs::exists(toolkit.root + "/nvvm/bin/cicc", absent);
  return is_complete && !fs::equivalent(nvcc, own_program(), absent) ? nvcc.string() : "";
}

Words architecture_flags(const std::vector<GpuTarget>& targets) {
  Words flags;
  for (const GpuTarget& target : targets) {
    const std::string from = "arch=" + target.architecture.virtual_name() + ",code=";
    for (const Architecture& cubin : target.cubins) flags += {"-gencode", from + cubin.real_name()};
    if (target.embed_ptx) flags += {"-gencode", from + target.architecture.virtual_name()};
  }
  return flags;
}

/// With the place and the words of Clang's first error, if it left any.
void warn(const std::string& source, const std::string& messages) {
  std::string plain = messages;
  for (const llvm::Regex colour("\x1b\\[[0-9;]*m"); colour.match(plain);)
    plain = colour.sub("", plain);
  llvm::SmallVector<llvm::StringRef> parts;
  const llvm::Regex error("^(.*: )?(fatal )?error *: (.*)$", llvm::Regex::Newline);
  const bool found = error.match(plain, &parts);
  llvm::errs()
      << (found && !parts[1].empty() ? parts[1].str() : source + ": ") +
             "warning: nvcc compiled '" + source + "', since mekc cannot" +
             (found ? " (" + parts[3].str() + ")" : "") +
             "; its kernels run whole on one GPU, and fail on CPU devices [-Wnvcc-fallback]\n";
}

} // namespace

void allow_nvcc_fallback(Plan& plan, std::size_t first, const std::string& source,
                         const Words& action) {
  const Options& options = plan.toolchain.options();
  const auto has_flag = [&](const char* flag) {
    return llvm::is_contained(options.warning_flags, flag);
  };
  const std::string nvcc = find_nvcc(plan.toolchain.toolkit());
  // mekc's device link cannot take nvcc's relocatable code.
  if (nvcc.empty() || options.device.relocatable || has_flag("-Werror=nvcc-fallback") ||
      has_flag("-Werror=unsplit-kernel"))
    return;

  const std::string output = plan.steps.back().outputs.front();
  // mekc has read these variables already.
  Words command = Words{"env", "-u", "NVCC_PREPEND_FLAGS", "-u", "NVCC_APPEND_FLAGS", nvcc} +
                  options.nvcc_flags + architecture_flags(plan.toolchain.targets());
  if (options.shared) command += {"-Xcompiler", "-fPIC"};
  command += flags_to_compile_rewritten() + action + Words{"-x", "cu", source, "-o", output};
  // The warning for the source's code is enough for its list of headers too.
  const bool is_quiet =
      has_flag("-w") || has_flag("-Wno-nvcc-fallback") || plan.steps.back().phase == "dependencies";
  const auto fallback = std::make_shared<const Fallback>(
      Fallback{{"nvcc", {source}, {output}, command},
               {"analyse and rewrite", "device", "host", "ptx", "ptxas", "dependencies"},
               [=](const std::string& messages) {
                 if (!is_quiet) warn(source, messages);
               }});
  for (Step& step : llvm::drop_begin(plan.steps, first)) step.fallback = fallback;
}

} // namespace mekc
