// Turns `tile[i / n][i % n]` back into element `i`, which neighbouring lanes reach together.
#pragma once

#include "cpugen/llvm.h"

namespace mekc::cpugen::gang {

void recombine_flat_indices(Function& function);

} // namespace mekc::cpugen::gang
