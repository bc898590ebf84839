// What mekc says about itself, for people and for build systems.
#pragma once

#include "mekc/tools/toolchain.h"

namespace mekc {

void answer_query(const Options& options);

/// The first lines of `-v`, in nvcc's form, from which CMake learns how to compile and link.
void print_settings(const Toolchain& toolchain);

} // namespace mekc
