// The parts of nvcc's syntax that a table of options cannot express.
#pragma once

#include "mekc/support/words.h"

#include <llvm/ADT/StringRef.h>

namespace mekc {

/// Adds the flags of nvcc's environment variables, reads in the files of options, and joins each
/// optional value to its flag. Throws Failure.
Words normalise_arguments(const Words& arguments);

/// Whether `word` begins with one of the kinds of warning that nvcc's `-Werror` takes.
bool is_error_kind(llvm::StringRef word);

} // namespace mekc
