// The names in formulas, isl text and generated code.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <string>
#include <vector>

namespace mekc {

/// The identifiers and numbers in `text`, without the members that follow a dot.
std::vector<llvm::StringRef> words_of(llvm::StringRef text);

/// A spelling of a user's name that neither isl's parser nor a footprint function misreads.
std::string isl_name(std::string name);

} // namespace mekc
