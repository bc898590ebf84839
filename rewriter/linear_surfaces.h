// The driver's arrays are opaque, and lie on one GPU. So a twin reads and writes a surface in the
// linear memory behind it, which is tracked like any other.
#pragma once

#include <llvm/IR/Function.h>

namespace mekc::rewriter {

/// For a twin with all calls inlined, whose last parameter is a `mekong::Addressing`. Returns
/// whether it uses any surface.
bool access_surfaces_linearly(llvm::Function& twin);

} // namespace mekc::rewriter
