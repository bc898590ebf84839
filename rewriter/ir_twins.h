// The part of rewriting that is done on the IR of a rewritten source, before any optimisation.
#pragma once

namespace llvm {
class Module;
}

namespace mekc::rewriter {

/// Makes the twins and exports the variables that the device side asks for with
/// `mekong::make_twin` and `mekong::export_variable`. Also sees to it that no twin from source
/// reads the grid that it is launched with.
void complete_twins(llvm::Module& device);

/// Replaces the host side's calls to `mekong::kernel_named`, `twin_named` and `variable_named` by
/// addresses, and registers those that Clang has not. Ties the models to this file's image.
void resolve_symbols(llvm::Module& host, bool is_relocatable);

} // namespace mekc::rewriter
