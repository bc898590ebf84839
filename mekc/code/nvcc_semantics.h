// Where LLVM would assume more of device code than nvcc does, or lower it to other instructions.
#pragma once

namespace llvm {
class Module;
}

namespace mekc {

/// Withdraws claims that Clang makes about programs, and that working CUDA programs break. For
/// unoptimised IR, whether it goes on to a GPU, a CPU device or the analysis.
void drop_clangs_assumptions(llvm::Module& module);

/// Before optimisation for a GPU: gives operations that LLVM leaves undefined the hardware's
/// result.
void define_as_on_gpus(llvm::Module& module);

/// After it: gives atomic operations the order and scope that CUDA says they have.
void settle_atomics(llvm::Module& module);

} // namespace mekc
