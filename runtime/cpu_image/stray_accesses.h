// Turns a kernel's access to unmapped memory into CUDA's error, instead of the end of the process.
#pragma once

namespace mekong::cpu {

/// Installs the signal handlers, once. Faults outside kernels go to the handlers that were there.
void catch_stray_accesses();

} // namespace mekong::cpu
