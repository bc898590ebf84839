// The device's side of the runtime's tracked heap.
#pragma once

#include <llvm/IR/Module.h>

namespace mekc {

/// Makes `malloc` hand out the tracked heap while that lasts, and `free` ignore its blocks. They
/// are never used again, so a kernel that keeps allocating soon gets the driver's blocks as before.
void use_tracked_heap(llvm::Module& device);

} // namespace mekc
