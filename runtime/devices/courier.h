// Carries data between ranks. A transfer has two halves, each in a queue of its own rank, so
// neither rank needs a fence of the other.
#pragma once

#include "runtime/devices/queue.h"

namespace mekong {

/// Pairs a send with its receive.
enum class Parcel : std::uint64_t {};

/// A send never waits for its receive, which must be submitted later. Both get the same boxes.
class Courier {
public:
  virtual ~Courier() = default;

  virtual Parcel send(Queue& queue, Endpoint from, std::span<const BoxCopy> boxes, int rank) = 0;
  virtual void receive(Queue& queue, Endpoint to, std::span<const BoxCopy> boxes,
                       Parcel parcel) = 0;

  /// Sends the patch that `queue` has packed.
  virtual Parcel send_changes(Queue& queue, const Changes& changes, int rank) = 0;
  /// Like `Queue::apply_changes`, for a patch that was sent.
  virtual void receive_changes(Queue& queue, const Changes& changes, Parcel parcel,
                               std::atomic<Offset>& arrived) = 0;

  /// Ends a batch of sends, of which the small ones to one rank travel together.
  virtual void end_sends() = 0;
  /// Follows the receives of that batch. Only fences after this cover its sends and receives.
  virtual void end_receives() {}
  /// Hands the other ranks all that was submitted to them.
  virtual void end_plan() = 0;
};

} // namespace mekong
