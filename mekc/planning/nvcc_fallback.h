// nvcc as the compiler of last resort, for a source that it takes and Clang does not.
#pragma once

#include "mekc/planning/device_images.h"

namespace mekc {

/// Lets nvcc stand in for the steps from `first` on, which make one file from `source`. `action` is
/// nvcc's flags for that. Does nothing if there is no nvcc, or its result would be of no use.
void allow_nvcc_fallback(Plan& plan, std::size_t first, const std::string& source,
                         const Words& action);

} // namespace mekc
