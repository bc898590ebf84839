// Which files share a kernel or a device variable, as nvcc decides it.
#pragma once

#include "mekc/command_line/options.h"

namespace llvm {
class Module;
}

namespace mekc {

/// Edits the host side's IR, in which a stub stands for each kernel.
void set_kernel_linkage(llvm::Module& host, const DeviceOptions& options);

} // namespace mekc
