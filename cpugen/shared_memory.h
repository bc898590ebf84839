// Turns `__shared__` variables into offsets from the running block's shared memory.
#pragma once

#include "cpugen/kernels.h"
#include "cpugen/traits.h"

namespace mekc::cpugen {

/// Fills in the codes' sizes of shared memory. `traits` has one entry for each code.
void lower_shared_memory(Module& module, MutableArrayRef<KernelCode> codes,
                         ArrayRef<Traits> traits);

} // namespace mekc::cpugen
