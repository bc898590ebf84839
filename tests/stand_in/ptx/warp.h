// Runs the threads of a warp in lockstep, and the instructions in which threads meet.
#pragma once

#include "tests/stand_in/ptx/thread.h"

namespace stand_in::ptx {

struct Lane {
  Thread thread;
  const Instruction* awaited = nullptr; ///< A barrier or warp operation that it has fetched.
  unsigned polls = 0; ///< Its atomic and volatile reads since the warp last gave way.
};

struct WarpProgress {
  bool moved = false, polled = false;
};

/// Returns when each lane has ended, waits at a barrier, or has polled memory for a while.
WarpProgress run_warp(std::span<Lane> lanes);

/// Opens the barriers that enough lanes of the block have reached. Returns whether there were any.
bool open_barriers(std::span<Lane> block);

} // namespace stand_in::ptx
