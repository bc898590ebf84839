#pragma once

#include "tests/stand_in/hazards.h"

namespace stand_in {

/// The GPU of a stream, whose context must be current.
Gpu& gpu_of(CUstream stream);
/// Queues an operation. When it runs, it notes what it touches, and may fail its GPU.
void submit(CUstream stream, std::string name, std::function<void(Accesses&)> run);
/// Runs a few operations that are ready, or none, as the seed has it.
void make_some_progress();

} // namespace stand_in
