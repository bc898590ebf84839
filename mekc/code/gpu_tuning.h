// Edits that bring the machine code which ptxas makes from LLVM's PTX closer to nvcc's.
#pragma once

namespace llvm {
class Module;
class PassBuilder;
} // namespace llvm

namespace mekc {

void tune_unoptimised(llvm::Module& module);
void tune_pipeline(llvm::PassBuilder& builder);
void tune_optimised(llvm::Module& module);

} // namespace mekc
