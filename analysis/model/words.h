// The names in formulas, isl text and generated code.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <string>
#include <vector>

namespace mekc {

/// The identifiers and numbers in `text`, without the members that follow a dot.
std::vector<llvm::StringRef> words_of(llvm::StringRef text);

/// Whether a symbol means the same in the rewritten source. Types without any name are numbered in
/// the order in which the compiler meets them.
inline bool is_stable(llvm::StringRef symbol) { return !symbol.contains("$_"); }

/// A spelling of a user's name that neither isl's parser nor a footprint function misreads.
std::string isl_name(std::string name);

} // namespace mekc
