// Finishes the scalar form of device code, which runs one thread at a time.
#pragma once

#include "cpugen/llvm.h"

namespace mekc::cpugen {

/// Adds what fibers need (yields in spin loops, lockstep round volatile accesses) and what checked
/// launches need (a report before each access), and reads the context from the runtime.
void finish_thread_code(Function& function);

} // namespace mekc::cpugen
