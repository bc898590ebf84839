#pragma once

#include "cpugen/llvm.h"

#include <llvm/IR/InlineAsm.h>

namespace mekc::cpugen::ptx {

/// Fills the empty `function`, which has the type of `code`. Throws `Unsupported`.
void translate_inline_asm(const InlineAsm& code, Function& function);

} // namespace mekc::cpugen::ptx
