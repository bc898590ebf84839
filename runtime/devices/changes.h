// What a device changed in bytes that another device owns, and the patch that carries it there.
#pragma once

#include "runtime/regions/box.h"
#include "runtime/regions/merge_rule.h"

#include <span>

namespace mekong {

class Device;

/// An address in some device's memory, or the host's. Only that device may dereference it.
using Address = std::uintptr_t;

/// A patch is one bit for each element, in 32-bit words with the lowest bit first, and then room
/// for every element. Only those whose bit is set are written, read or sent.
struct PatchLayout {
  static constexpr Offset alignment = 16;
  Offset elements = 0, width = 1;

  Offset mask_words() const { return round_up(elements, 32) / 32; }
  Offset values_offset() const { return round_up(4 * mask_words(), alignment); }
  Offset bytes() const { return values_offset() + round_up(elements * width, alignment); }
};

/// Elements are numbered through the boxes in order, and within each by column, row and slice.
struct Changes {
  MergeRule rule;
  std::span<const Box> boxes; ///< Of whole elements.
  Address data = 0;           ///< On the queue's own device. The boxes' offsets count from it.
  /// On the sender: the elements as they were, back to back. Unused if the rule combines.
  Address baseline = 0;
  Device* sender = nullptr;
  /// In host memory of the sender's rank, from `allocate_host` of that rank's first device.
  Address patch = 0;

  PatchLayout layout() const {
    Offset bytes = 0;
    for (const Box& box : boxes) bytes += box.shape.bytes();
    return {bytes / rule.width, rule.width};
  }
};

} // namespace mekong
