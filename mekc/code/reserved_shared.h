// From sm_80 on, GPUs reserve some shared memory for cooperative groups, whose header finds it in
// inline PTX. The analysis and CPU devices know no such memory.
#pragma once

namespace llvm {
class Module;
}

namespace mekc {

/// Makes it an ordinary `__shared__` variable. Not for code that goes on to a GPU, where that would
/// count against the kernel's own shared memory.
void declare_reserved_shared_memory(llvm::Module& module);

} // namespace mekc
