// How system headers bear on what a source's kernels do. They are not inlined into the rewritten
// source, so they may say something else when it is compiled.
#pragma once

#include "rewriter/user_files.h"

#include <clang/AST/ASTContext.h>

namespace mekc {

/// The toolkit and the standard libraries are taken to mean the same in each of their releases.
rewriter::SystemInfluence find_system_influence(const rewriter::UserFiles& files,
                                                const clang::ASTContext& context);

} // namespace mekc
