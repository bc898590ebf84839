// Edits that bring the machine code which ptxas makes from LLVM's PTX closer to nvcc's.
#pragma once

namespace llvm {
class Module;
}

namespace mekc {

/// Before optimisation. LLVM would forbid ptxas to unroll a loop that it has unrolled itself.
void leave_unrolling_open(llvm::Module& module);

/// After it. The code generator would copy a `float4` in two halves, and never through the
/// read-only cache.
void widen_block_copies(llvm::Module& module);

} // namespace mekc
