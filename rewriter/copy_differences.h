// Whether a function's text means the same when it is repeated under another name.
#pragma once

#include "rewriter/user_files.h"

#include <clang/AST/Decl.h>

namespace mekc::rewriter {

/// The definition as it stands in the source: for an instantiation, that of its template.
const clang::FunctionDecl* written_definition(const clang::FunctionDecl& function);

/// Whether a copy might compute something else than this definition or instantiation.
bool copy_may_differ(const UserFiles& files, const clang::FunctionDecl& function);

} // namespace mekc::rewriter
