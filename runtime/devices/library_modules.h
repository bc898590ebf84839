// How each kind of device runs the kernels of library_kernel.h.
#pragma once

#include "runtime/devices/library_kernel.h"

namespace mekong {

namespace cpu {
std::unique_ptr<Module> load_library_kernels();
}
namespace gpu {
std::unique_ptr<Module> load_library_kernels();
}

} // namespace mekong
