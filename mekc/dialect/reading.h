// Runs Clang over a CUDA source so that it takes what nvcc takes.
#pragma once

#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>

#include <functional>
#include <memory>

namespace mekc::dialect {

struct Reading {
  /// Called for each attempt. The action lives until the next one, or until the process ends.
  std::function<std::unique_ptr<clang::FrontendAction>()> make_action;
  /// What an earlier pass over the same source printed. Its warnings are not repeated.
  std::string earlier_messages;
  bool is_silent = false;
};

/// Where Clang objects to something that nvcc accepts, the text is mended in memory and read again.
/// Prints the messages of the last attempt only, and returns whether it succeeded.
bool read_as_nvcc_would(const clang::CompilerInvocation& invocation, const Reading& reading);

} // namespace mekc::dialect
