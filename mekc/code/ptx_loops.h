// ptxas unrolls a loop further only if its last comparison says whether to go round again. LLVM
// often tests whether to leave, and jumps back otherwise.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <string>

namespace mekc {

/// LLVM's PTX, with the tests at the ends of such loops reversed.
std::string with_conditional_back_edges(llvm::StringRef ptx);

} // namespace mekc
