// Compiles a kernel for gangs: runs of neighbouring threads that execute together in vector lanes.
#pragma once

#include "cpugen/kernels.h"
#include "cpugen/target.h"
#include "cpugen/traits.h"

namespace mekc::cpugen::gang {

/// Adds nothing if only fibers can run the kernel.
void add_gang_code(KernelCode& code, const Traits& traits, const Target& target);

} // namespace mekc::cpugen::gang
