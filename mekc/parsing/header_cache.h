// Precompiled copies of the headers that every CUDA source includes implicitly. Parsing them is
// most of the work in a small program, and each source is parsed three times.
#pragma once

#include "mekc/support/words.h"

namespace mekc {

/// The flags that make `pass`, a Clang command without a source, use a precompiled header; it is
/// built if necessary. They never change the result, and are empty if no header can be had.
Words precompiled_header_flags(const Words& pass);

} // namespace mekc
