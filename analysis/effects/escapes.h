// The address of a variable, a literal, a vtable or a function differs from device to device, so a
// kernel in which one becomes data gives the right result only on the home device. The address of
// allocated memory differs too, unless the twin keeps home addresses.
#pragma once

#include "analysis/effects/pointers.h"

namespace mekc::analysis {

/// If `instruction` lets an address become data, rejects `kernel` or makes it keep home addresses.
void check_escapes(const llvm::Instruction& instruction, const Pointers& pointers, Kernel& kernel);

} // namespace mekc::analysis
