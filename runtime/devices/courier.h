// Carries data between ranks. A transfer has two halves, each in a queue of its own rank, so
// neither rank needs a fence of the other.
#pragma once

#include "runtime/devices/queue.h"

namespace mekong {

/// Pairs a send with its receive.
enum class Parcel : std::uint64_t {};

/// All that one plan has put into the queues of other ranks, and rank 0's halves of its transfers
/// between ranks. It can be submitted again without going through it. Awaits are kept as so many
/// fences before the latest of the other queue. Stamps are left out.
class Routine {
public:
  virtual ~Routine() = default;

  /// Ends the recording, before the plan ends. False if it cannot be repeated.
  virtual bool finish() = 0;

  // A repetition is these three, and then the end of a plan.

  /// Submits the work of the other ranks. Launches take their varying arguments from these.
  virtual void start(const void* const* arguments) = 0;
  virtual void send() = 0;
  virtual void receive() = 0;
};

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

  /// Records the launches, copies and fences that follow, until the result is finished or
  /// destroyed. The other ranks' queues must have no unmarked work, and the boxes must outlive it.
  virtual std::unique_ptr<Routine> record() = 0;
};

} // namespace mekong
