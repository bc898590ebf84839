// Finishes the scalar form of device code, which runs one thread at a time.
#pragma once

#include "cpugen/llvm.h"

namespace mekc::cpugen {

/// Adds what fibers need (yields in spin loops, lockstep round volatile accesses) and what checked
/// launches need (a report before each access), and reads the context from the runtime.
void finish_thread_code(Function& function);

struct ThreadCodes {
  Function *entry, *plain, *checked; ///< The first calls one of the others.
};

/// The same for a kernel that has no faster form. Its reports go into a copy, since a branch at
/// each access slows both the code and its compilation.
ThreadCodes finish_as_two_forms(Function& kernel);

} // namespace mekc::cpugen
