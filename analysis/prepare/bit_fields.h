// A value that is stored in a bit-field and read again is hidden among shifts and masks of the
// whole word. Cooperative groups keep the rank and the number of their tiles that way.
#pragma once

#include <llvm/IR/Function.h>

namespace mekc::analysis {

/// Makes each read of a bit-field mask the value that was stored there, where that is plain.
/// Returns whether any of them was a constant.
bool forward_bit_fields(llvm::Function& function);

} // namespace mekc::analysis
