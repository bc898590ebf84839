// The functions and vtables that a twin's stored calls may go through: as text in the request for
// that twin, and as a variable from which the runtime learns where the home device has them.
#pragma once

#include "analysis/prepare/stored_calls.h"

namespace mekc::rewriter {

/// Files may give one name to different functions of their own, so the text starts with the file's
/// hash. It is empty if there are no addresses.
std::string spell(llvm::ArrayRef<CodeAddress> addresses, llvm::StringRef source_hash);
std::uint64_t digest_of(llvm::StringRef spelling);

/// Nothing if the module lacks one of them.
std::optional<std::vector<analysis::LocatedCode>> locate_code(llvm::Module& module,
                                                              llvm::StringRef spelling);

/// Defines the variable that `mekong::code_table_suffix` describes.
void add_code_table(llvm::Function& twin, llvm::ArrayRef<analysis::LocatedCode> code,
                    std::uint64_t digest);

} // namespace mekc::rewriter
