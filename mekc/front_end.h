// The analysis and rewriting phases, which share one parse of the source's device side.
#pragma once

#include <llvm/Support/Error.h>

#include <optional>
#include <string>
#include <vector>

namespace mekc {

struct FrontEndRequest {
  /// A whole Clang driver command (program, flags, source) that compiles only the device side, for
  /// one architecture and without libdevice. It has no `-o`, `-c`, `-S` or `-emit-llvm`.
  std::vector<std::string> clang_command;
  /// A stored model to use instead of analysing. It must come from the same source and flags.
  std::optional<std::string> model_path;
  bool rewrite = true;
};

struct FrontEndResult {
  std::string model_yaml;
  /// The `.cua` text. It includes <mekong/rewritten.h>, and has `-D`, `-U` and `-include` written
  /// in.
  std::string rewritten_source;
};

/// An error with an empty message means that Clang has already printed its diagnostics.
llvm::Expected<FrontEndResult> run_front_end(const FrontEndRequest& request);

} // namespace mekc
