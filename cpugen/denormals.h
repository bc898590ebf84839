// Flushing of single-precision denormals to zero, as -ftz=true asks. Doubles keep theirs.
#pragma once

#include "cpugen/llvm.h"

namespace mekc::cpugen {

/// Whether any function of Clang's module was compiled to flush.
bool flushes_denormals(const Module& module);

/// Exempts the arithmetic that is now in `function`, wherever it is inlined later.
void keep_denormals(Function& function);

/// Exempts the functions that were compiled apart, without flushing.
void keep_denormals_where_asked(Module& module);

/// Whether the processor's own flushing, which knows no exemptions and includes doubles, suits this
/// kernel. It costs nothing.
bool suits_processors_flushing(const Function& kernel);

/// Flushes operands and results by code, as far as the processor will not.
void flush_denormals(Function& function, bool processor_flushes);

} // namespace mekc::cpugen
