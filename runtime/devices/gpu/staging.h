// Copies between two GPUs that are not linked: down into pinned memory and up again, in a pipeline.
#pragma once

#include "runtime/devices/gpu/handles.h"

#include <deque>

namespace mekong::gpu {

/// Serves one stream of the receiver.
class Staging {
public:
  /// The most that one piece may hold.
  static constexpr Offset slot_bytes = 2 << 20;

  Staging(const Gpu& sender, const Stream& receiving);

  /// Acts like one operation of the receiving stream, whose context is current.
  void copy(std::span<const BoxCopy> pieces);

private:
  struct Slot {
    Slot(const Gpu& sender, const Gpu& receiver)
        : memory(receiver, slot_bytes), filled(sender), emptied(receiver) {}
    PinnedMemory memory;
    Event filled, emptied;
  };

  /// Moves as many of the first pieces as fit into the slot, and returns their number.
  std::size_t copy_through(const Slot& slot, std::span<const BoxCopy> pieces);

  const Stream& receiving_;
  Stream sending_;
  Event started_;
  std::deque<Slot> slots_;
};

} // namespace mekong::gpu
