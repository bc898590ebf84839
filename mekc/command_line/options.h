// What the command line asks for, whichever way it was spelt.
#pragma once

#include "mekc/support/steps.h"
#include "mekc/support/words.h"

#include <optional>
#include <string>
#include <vector>

namespace mekc {

/// The last phase to run, earliest first.
enum class Goal {
  dependencies,
  preprocess,
  analyse,
  rewrite,
  ptx,
  cubin,
  fatbin,
  host_source,
  compile,
  device_link,
  library,
  link,
  run
};

/// Something to print instead of compiling.
enum class Query {
  none,
  help,
  version,
  info,
  toolkit_root,
  cflags,
  libs,
  real_architectures,
  virtual_architectures
};

struct Input {
  enum class Kind { cuda, rewritten, model, c, cxx, object, library, linker_flag };
  Kind kind;
  std::string text; ///< A path, the name after `-l`, or one word for the linker.

  bool is_cuda() const { return kind == Kind::cuda || kind == Kind::rewritten; }
  bool is_source() const { return is_cuda() || kind == Kind::c || kind == Kind::cxx; }
};

/// One `-gencode`, as written. Without `code`, it means what `-arch` means alone.
struct CodeRequest {
  std::string architecture;
  Words code;
};

struct DeviceOptions {
  std::vector<CodeRequest> requests;
  std::string cpu = "native";
  bool relocatable = false;
  bool static_template_stubs = true;
  bool hidden_entities = true;
  bool compile_quickly = false;
  bool line_info = false;
  bool approximate_functions = false;
  bool flush_denormals = false;
  bool precise_division = true;
  bool precise_sqrt = true;
  bool fuse_multiply_add = true;
  bool note_old_architectures = true;
  Words ptxas_flags;
};

struct DependencyOptions {
  bool beside_output = false; ///< -MD or -MMD
  bool system_headers = true;
  bool phony_targets = false;
  std::string file, target;
};

struct Options {
  Query query = Query::none;
  Goal goal = Goal::link;
  std::vector<Input> inputs; ///< In the order that the linker must see.
  std::string output, output_folder;

  Words preprocessor_flags; ///< For every source.
  Words cuda_macros;        ///< What nvcc's flags define, for CUDA sources only.
  std::string standard;
  Words warning_flags;
  Words host_flags;      ///< In GCC's spelling, for compiling and for linking.
  Words forwarded_flags; ///< The same, but meant for GCC: Clang gets only those that it knows.
  Words
      nvcc_flags; ///< What nvcc would need to compile a source in the same way, but for which GPUs.
  DeviceOptions device;
  DependencyOptions dependencies;

  Words library_folders;
  bool shared = false;
  bool link_device_code = true;
  Words archiver_flags, run_arguments;

  std::string cuda_path, host_compiler, archiver;
  RunSettings running;
  bool keep = false;
  std::string keep_folder;
  bool dry_run = false, print_phases = false;
};

/// Throws Failure for a flag that is unknown, unsupported, or has a bad value.
Options parse_options(const Words& arguments);

/// Whether a flag controls messages that only mekc has.
bool is_own_warning(const std::string& flag);

void print_help();

} // namespace mekc
