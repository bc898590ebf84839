// An atomic addition of floats flushes denormals in global memory, and keeps them in shared memory.
#pragma once

#include "cpugen/llvm.h"

namespace mekc::cpugen {

/// Marks the additions that flush, and flushes their operands, which gangs may then add up.
void mark_flushing_atomics(Function& function);

/// Makes the marked ones flush what they find and leave. Call when no more code is generated.
void expand_flushing_atomics(Function& function);

} // namespace mekc::cpugen
