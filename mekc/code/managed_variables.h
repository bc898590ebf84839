// `__managed__` variables, which Clang has only for HIP. patches/ turns the keyword into a
// `__device__` variable in the section "mekc.managed", and these finish the job as nvcc would.
#pragma once

namespace llvm {
class Module;
}

namespace mekc {

/// Host code comes to reach each one through a pointer, which is registered with
/// `__cudaRegisterManagedVar` and filled in by `__cudaInitModule` on first use.
void lower_managed_variables(llvm::Module& host);

/// Each one gets PTX's `.managed` attribute.
void mark_managed_variables(llvm::Module& device);

} // namespace mekc
