// Reads and writes of surfaces, which Clang's headers write as inline PTX.
#pragma once

#include "cpugen/llvm.h"

#include <llvm/IR/InlineAsm.h>

namespace mekc::cpugen {

/// Gives `function`, which has the type of `code`, a body that makes the access. Returns false if
/// `code` is not one. Throws `Unsupported`.
bool translate_surface_access(const InlineAsm& code, Function& function);

} // namespace mekc::cpugen
