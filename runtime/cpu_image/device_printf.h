#pragma once

#include <cstddef>

namespace mekong::cpu {

/// CUDA's `vprintf`: `arguments` are packed at their natural alignment. Writes to standard output
/// in one piece. Returns the number of arguments used, or -1 for a null format.
int device_printf(const char* format, const std::byte* arguments);

} // namespace mekong::cpu
