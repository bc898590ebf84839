// What, besides their text, gives the user's files their meaning. A model is derived under one
// configuration, and must never be used under another.
#pragma once

#include "rewriter/user_files.h"

#include <string>
#include <vector>

namespace mekc::rewriter {

struct CommandLineMacro {
  std::string name;
  std::string directive; ///< The `#define` line; empty for `-U`.
};

/// The user's `-D` and `-U` flags, in order.
std::vector<CommandLineMacro> command_line_macros(const UserFiles& files);

/// Conditions for `#if`, to be tested before the user's text, which all hold only if that text
/// means what it meant to the analysis.
std::vector<std::string> configuration_conditions(const UserFiles& files);

/// Directives for after the user's text. They clear MEKONG_MODELS_APPLY if system headers or
/// another compiler have given it another meaning, and define MEKONG_LIBRARY_MODELS_APPLY, which is
/// for the models of kernels in system headers.
std::string closing_checks(const UserFiles& files);

/// A digest of the user's files and their configuration.
std::string source_hash(const UserFiles& files);

} // namespace mekc::rewriter
