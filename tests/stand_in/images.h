// Finds the CPU code that stands for a fatbin.
#pragma once

#include "runtime/cpu_image/cpu_image.h"

#include <vector>

namespace stand_in {

/// The driver also takes PTX without a fatbin around it.
inline bool is_ptx_text(const void* image) { return *static_cast<const char*>(image) == '.'; }

/// Whether a real GPU of this architecture could run it.
bool has_code_for(const void* fatbin, int architecture);

/// For a fatbin from mekc, the image beside it. nvcc's have none, so they borrow those of
/// libmekong's own kernels and of the file STAND_IN_CODE, which mekc made from the same source.
std::vector<std::unique_ptr<mekong::cpu::Image>> load_cpu_images(const void* fatbin);

/// Makes an image that executes the PTX in a fatbin, for a GPU of this architecture. A source that
/// can do so sets this from an initialiser. With STAND_IN_PTX=1, all modules are loaded by it.
inline std::unique_ptr<mekong::cpu::Image> (*load_ptx)(const void* fatbin, int architecture);

} // namespace stand_in
