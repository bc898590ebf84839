// Whether local variables named `blockIdx` and `gridDim` would reach every use in a kernel's body.
#pragma once

#include <clang/AST/Decl.h>

namespace mekc::rewriter {

/// False if a use would bypass the locals or fail to compile under them. Uses in other functions
/// are the analysis's business.
bool can_shadow_grid(const clang::FunctionDecl& kernel);

} // namespace mekc::rewriter
