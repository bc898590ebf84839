// A kernel's work counts as a function, around their bytecode.
#pragma once

#include "analysis/model/model.h"

#include <string>

namespace mekc::rewriter {

/// Defines a function for `mekong::KernelModel::work`.
std::string work_function(const Work& work, const std::string& name);

} // namespace mekc::rewriter
