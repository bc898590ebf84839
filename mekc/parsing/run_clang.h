// Clang inside this process. Each function changes LLVM's global options, so it belongs in the body
// of a step. Each throws Failure once Clang has printed an error.
#pragma once

#include "mekc/command_line/options.h"

#include <functional>
#include <map>

namespace llvm {
class Module;
class PassBuilder;
} // namespace llvm

namespace mekc {

struct ClangHooks {
  /// Sees the module before any optimisation.
  std::function<void(llvm::Module&)> edit_module;
  /// Sees what optimisation has left of it.
  std::function<void(llvm::Module&)> check_module;
  /// What an earlier pass over the same source printed. Its warnings are not repeated.
  std::string earlier_messages;
  std::function<void(llvm::PassBuilder&)> add_passes;
};

/// `command` is a driver command that amounts to one compilation.
void run_clang(const Words& command, const ClangHooks& hooks = {});

/// Writes one make rule that lists what any of `commands` includes.
void write_dependencies(const std::vector<Words>& commands, const DependencyOptions& options);

// These are safe to call anywhere.

/// The macros that `pass`, a command without a source, begins with.
std::map<std::string, std::string> predefined_macros(const Words& pass);
/// Whether preprocessing gives an error that contains `text`. Prints nothing.
bool preprocessor_says(const Words& command, const std::string& text);
void write_bitcode(const llvm::Module& module, const std::string& path);
bool clang_knows_flag(const std::string& flag);

} // namespace mekc
