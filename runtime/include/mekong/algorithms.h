// What the runtime offers to the algorithms that stand in for CUB's and Thrust's.
#pragma once

#include <driver_types.h>

#include <cstddef>

extern "C" {

/// For how many devices such an algorithm should divide its work, or 0 to leave it to the library.
unsigned mekongAlgorithmDevices();

/// Like `cudaMallocAsync`, but a failure only returns null. `holds_offsets` says that footprints
/// will depend on the contents, so that the runtime should read them however often they change.
void* mekongAllocateScratch(std::size_t bytes, bool holds_offsets, cudaStream_t stream);
}
