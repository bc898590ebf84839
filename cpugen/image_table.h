// Writes the `format::Table` through which the runtime finds everything in an image.
#pragma once

#include "cpugen/kernels.h"

namespace mekc::cpugen {

/// Also routes calls of services through slots that the loader fills, and hides all other symbols.
void write_image_table(Module& module, const Kernels& kernels, ArrayRef<GlobalVariable*> variables,
                       unsigned isa_level);

} // namespace mekc::cpugen
