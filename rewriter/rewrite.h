// Source plus model to partitionable source.
#pragma once

#include "analysis/model/model.h"
#include "rewriter/flatten.h"
#include "rewriter/registration.h"
#include "rewriter/user_files.h"

#include <clang/AST/Decl.h>
#include <llvm/ADT/STLFunctionalExtras.h>

#include <string>
#include <vector>

namespace mekc::rewriter {

/// Finds the declaration behind a symbol of the device side, or returns null.
using DeclarationLookup = llvm::function_ref<const clang::Decl*(llvm::StringRef symbol)>;

/// Everything that is added to the user's text. It points into the model that it was made for.
struct Additions {
  std::vector<Edit> edits;
  std::vector<Registration> registrations;
};

/// Writes the twins that source can give, and asks for the others to be made from IR. A kernel that
/// can have none, or that uses a variable that host code cannot
/// name, gets a rejection in `model`. Every kernel of the model must be declared in the source.
Additions plan_additions(const UserFiles& files, DeclarationLookup look_up, Model& model);

/// The text of the `.cua` file.
std::string rewritten_source(const UserFiles& files, const Additions& additions);

} // namespace mekc::rewriter
