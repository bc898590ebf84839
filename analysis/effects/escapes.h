// The address of a buffer, a variable, a literal, a vtable or a function differs from device to
// device. A kernel in which one becomes data gives the right result only on the home device.
#pragma once

#include "analysis/effects/pointers.h"

namespace mekc::analysis {

/// Adds a rejection to `kernel` if `instruction` lets such an address become data.
void check_escapes(const llvm::Instruction& instruction, const Pointers& pointers, Kernel& kernel);

} // namespace mekc::analysis
