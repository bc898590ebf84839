// The command line of each tool that a build runs.
#pragma once

#include "mekc/command_line/options.h"
#include "mekc/tools/gpu_targets.h"
#include "mekc/tools/installation.h"

namespace mekc {

/// Commands lack their input, output and action unless they take them as parameters.
class Toolchain {
public:
  /// Throws Failure if the toolkit, an architecture or the host compiler does not exist.
  explicit Toolchain(const Options& options);

  const Options& options() const { return options_; }
  const Toolkit& toolkit() const { return toolkit_; }
  const std::vector<GpuTarget>& targets() const { return targets_; }

  /// Clang, reading the device side of a CUDA source, without libdevice.
  Words device_pass(const Architecture& architecture) const;
  /// Clang, reading the host side.
  Words host_pass() const;
  /// Lets Clang's headers find the toolkit's cuda.h, if a folder of `pass` has another.
  Words with_header_detour(Words pass) const;
  /// Clang, turning unoptimised device IR into PTX.
  Words ptx_generator(const Architecture& architecture) const;
  Words ptxas(const Architecture& cubin) const;
  /// The compiler of a C or C++ source.
  Words plain_compiler(Input::Kind language) const;
  /// `inputs` holds no sources.
  Words linker(const std::vector<Input>& inputs, const std::string& output) const;
  Words archiver() const;

  /// The file that `-l name` means, if it lies in one of the user's folders.
  std::optional<std::string> find_library(const std::string& name) const;

private:
  Words cuda_pass(const Architecture& architecture, const Words& own_macros) const;
  Words device_pass(const Architecture& architecture, const Words& own_macros) const;
  /// Flags that give the device side the host side's predefined macros, as it has under nvcc. The
  /// two would otherwise disagree about a structure that depends on `_OPENMP` or `__OPTIMIZE__`.
  const Words& host_macros() const;
  Words implicit_flags() const;
  Words host_flags_for_clang() const;
  Words host_flags_for(const std::string& compiler) const;
  bool has_driver_library(const std::string& name) const;
  bool uses_openmp(const std::vector<Input>& inputs) const;

  Options options_;
  Toolkit toolkit_;
  std::vector<GpuTarget> targets_;
  std::string host_compiler_; ///< Empty unless the user named one.
  mutable std::optional<Words> host_macros_;
};

/// What another compiler needs for a `.cua` file.
Words flags_to_compile_rewritten();
Words flags_to_link_rewritten();

} // namespace mekc
