// Writes a kernel's footprint function, around its bytecode. It needs nothing of Clang.
#pragma once

#include "analysis/model/model.h"

#include <string>

namespace mekc::rewriter {

/// The definition of a function `name` that fits `mekong::KernelModel::footprint`.
std::string footprint_function(const Kernel& kernel, const std::string& name);

} // namespace mekc::rewriter
