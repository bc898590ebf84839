// From a driver command to a compiler that is ready to run.
#pragma once

#include "mekc/support/words.h"

#include <clang/Frontend/CompilerInstance.h>

#include <memory>

namespace mekc {

/// Prints the driver's errors, and throws Failure if there are any.
std::shared_ptr<clang::CompilerInvocation> make_invocation(const Words& command);

/// Without `diagnostics`, they are printed as usual.
std::unique_ptr<clang::CompilerInstance>
make_compiler(std::shared_ptr<clang::CompilerInvocation> invocation,
              std::unique_ptr<clang::DiagnosticConsumer> diagnostics = nullptr);

} // namespace mekc
