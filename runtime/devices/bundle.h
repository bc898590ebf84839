// Work that a queue takes in one call of the driver: on a GPU, one of the driver's own graphs.
#pragma once

#include "runtime/devices/queue.h"

namespace mekong {

/// It may be destroyed while its work is queued.
class Bundle {
public:
  virtual ~Bundle() = default;
  /// To any queue of its device. It also follows its own earlier runs.
  virtual void submit_to(Queue& queue) const = 0;
};

struct BundledStep {
  /// Submits launches, fills, and copies of device or pinned memory. Empty for none.
  std::function<void(Queue&)> submit;
  std::span<const std::size_t> after; ///< Earlier steps.
};

/// A queue that can make them.
class BundlingQueue {
public:
  /// The queue has been given no other work. Null if the driver refuses.
  virtual std::unique_ptr<Bundle> bundle(std::span<const BundledStep> steps) = 0;

protected:
  ~BundlingQueue() = default;
};

} // namespace mekong
