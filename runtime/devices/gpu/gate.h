// Holds a stream until something has happened on the host, where work cannot wait in a lane
// because other code submits to the same stream. The stream watches a word of pinned memory.
#pragma once

#include "runtime/devices/gpu/backlog.h"
#include "runtime/devices/gpu/handles.h"

namespace mekong::gpu {

class Gate {
public:
  explicit Gate(const Gpu& gpu) : word_(gpu, sizeof closings_) { open_up_to(0); }

  /// The stream is the same every time, and its context is current.
  void hold(CUstream stream, Fence until) {
    driver().cuStreamWaitValue32(stream, word_.address(), closings_ + 1, CU_STREAM_WAIT_VALUE_GEQ);
    opener_.push([this, until, count = ++closings_] {
      until.queue->wait(until.ticket);
      open_up_to(count);
    });
  }

private:
  void open_up_to(std::uint32_t count) {
    std::atomic_ref(*reinterpret_cast<std::uint32_t*>(word_.address())) = count;
  }

  PinnedMemory word_;
  std::uint32_t closings_ = 0;
  Backlog opener_;
};

} // namespace mekong::gpu
