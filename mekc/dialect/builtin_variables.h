// `threadIdx` and its kin, which patches/ declares as variables.
#pragma once

namespace llvm {
class Module;
}

namespace mekc {

/// Makes each function that uses one call an accessor of the register instead.
void lower_builtin_variables(llvm::Module& device);

} // namespace mekc
