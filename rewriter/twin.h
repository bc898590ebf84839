// Writes the twin of a kernel, or the clone of a helper: a copy for one partition of the grid.
#pragma once

#include "rewriter/flatten.h"
#include "rewriter/user_files.h"

#include <mekong/kernel_model.h>

#include <clang/AST/Decl.h>
#include <llvm/Support/Error.h>

namespace mekc::rewriter {

struct TwinRequest {
  const clang::FunctionDecl* definition = nullptr; ///< For a template, its pattern.
  std::string suffix;                              ///< Added to the kernel's name.
  mekong::TwinGrid grid = mekong::TwinGrid::whole;
  /// The template has arguments that cannot be named, so its own body must pair it with its twin.
  bool pairs_itself = false;
  std::vector<Edit> calls; ///< Send the copy's calls to the clones of helpers.
};

/// The edits that add the twin, or why there can be none.
llvm::Expected<std::vector<Edit>> write_twin(const UserFiles& files, const TwinRequest& request);

inline constexpr const char* twin_parameter = "const ::mekong::Partition mekong_part";
/// The first statements of a twin's body.
const char* twin_prologue(mekong::TwinGrid grid);
const char* spelling(mekong::TwinGrid grid);

} // namespace mekc::rewriter
