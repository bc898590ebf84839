// A toolkit for build systems that pick the compiler and libraries from its folders themselves.
#pragma once

#include "mekc/tools/installation.h"

namespace mekc {

/// Links to `toolkit`, except that mekc is its nvcc and libmekong its runtime. They depend on where
/// both lie now, so they are made on first use, among the user's data. Throws Failure if they
/// cannot be.
Toolkit with_own_runtime(const Toolkit& toolkit);

} // namespace mekc
