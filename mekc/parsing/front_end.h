// The analysis and rewriting phases, which share one parse of the source's device side.
#pragma once

#include <llvm/Support/Error.h>

#include <optional>
#include <string>
#include <vector>

namespace mekc {

/// In a rewritten source, this line comes between the program and what is added after it.
inline constexpr const char* closing_checks_mark = "\n// Whether the models below still apply.";
/// A kernel with this in its name is a twin from a stored source, which is never launched.
inline constexpr const char* stored_twin_mark = "_mekong_stored_copy";

struct FrontEndRequest {
  /// A whole Clang driver command (program, flags, source) that compiles only the device side, for
  /// one architecture and without libdevice. It has no `-o`, `-c`, `-S` or `-emit-llvm`.
  std::vector<std::string> clang_command;
  /// A stored model, which must come from the same source and flags. It is derived again even so,
  /// since system headers may have changed.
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
