#pragma once

#include "tests/stand_in/hazards.h"

namespace stand_in {

/// The GPU of a stream, whose context must be current.
Gpu& gpu_of(CUstream stream);
/// Queues an operation. When it runs, it notes what it touches, and may fail its GPU.
void submit(CUstream stream, std::string name, std::function<void(Accesses&)> run);
/// Likewise for one that may wait for the host. It is called until it says that it has finished.
void submit_waiting(CUstream stream, std::string name, std::function<bool(Accesses&)> advance);
/// A non-blocking stream of the current context, which the program does not own.
CUstream new_hidden_stream();
/// All that has been put into a stream.
Clock end_of(CUstream stream);
/// Makes the stream's later work follow that.
void follow(CUstream stream, const Clock& work);
/// Blocks until the stream has done its work, but promises the caller nothing.
void block_until_done(CUstream stream);
/// The same, and the caller's later work counts as following it.
void synchronise(CUstream stream);
/// Runs a few operations that are ready, or none, as the seed has it.
void make_some_progress();

} // namespace stand_in
