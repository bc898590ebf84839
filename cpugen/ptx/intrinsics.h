#pragma once

#include "cpugen/llvm.h"

namespace mekc::cpugen::ptx {

/// Fills the empty `function`, which has the type of the intrinsic `llvm.nvvm.NAME`.
/// Throws `Unsupported`.
void translate_intrinsic(StringRef name, Function& function);

} // namespace mekc::cpugen::ptx
