#pragma once

#include <llvm/IR/Function.h>

namespace mekc::analysis {

/// A local struct stays in memory if one of its arrays is indexed at run time. This replaces the
/// loads of each pointer or integer in it that one store decides. Returns whether there were any.
bool forward_local_fields(llvm::Function& function);

} // namespace mekc::analysis
