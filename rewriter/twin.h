// Writes the twin of a kernel, or the clone of a helper: a copy for one partition of the grid.
#pragma once

#include "rewriter/flatten.h"
#include "rewriter/user_files.h"

#include <mekong/kernel_model.h>

#include <clang/AST/Decl.h>

#include <optional>

namespace mekc::rewriter {

struct TwinRequest {
  const clang::FunctionDecl* definition = nullptr; ///< For a template, its pattern.
  std::string suffix;                              ///< Added to the kernel's name.
  mekong::TwinGrid grid = mekong::TwinGrid::whole;
  /// mekc does better with a twin from IR, so only other compilers are to see this one.
  bool is_fallback = false;
  std::vector<Edit> calls; ///< Send the copy's calls to the clones of helpers.
};

/// The edits that add the twin. Nothing if its text cannot be repeated.
std::optional<std::vector<Edit>> write_twin(const UserFiles& files, const TwinRequest& request);

/// A twin's text, under the condition that it is needed.
std::string where_needed(const TwinRequest& request, const std::string& twin);

inline constexpr const char* twin_parameter = "const ::mekong::Partition mekong_part";
/// The first statements of a twin's body.
const char* twin_prologue(mekong::TwinGrid grid);
const char* spelling(mekong::TwinGrid grid);

} // namespace mekc::rewriter
