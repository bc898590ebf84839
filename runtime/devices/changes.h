// What a device changed in bytes that another device owns, and the patch that carries it there.
#pragma once

#include "runtime/regions/merge_rule.h"
#include "runtime/regions/patch_layout.h"

#include <span>

namespace mekong {

class Device;

/// An address in some device's memory, or the host's. Only that device may dereference it.
using Address = std::uintptr_t;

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
  // These two are only for an owner that `Device::loads_from` its senders.
  bool patch_is_on_sender = false; ///< It lies in the sender's arena instead.
  /// Those of further senders for the same elements, to be applied in this order.
  std::span<const Address> later_patches{};

  PatchLayout layout() const { return patch_layout(boxes, rule.width); }
};

} // namespace mekong
