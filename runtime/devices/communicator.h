// Carries data between ranks. A transfer has two halves, each in a queue of its own rank, so
// neither rank needs a fence of the other.
#pragma once

#include "runtime/devices/queue.h"

namespace mekong {

class Survival;

/// Pairs a send with its receive.
enum class Parcel : std::uint64_t {};

/// All that one plan has put into the queues of other ranks, and rank 0's halves of its transfers
/// between ranks. It can be submitted again without going through it. Awaits are kept as so many
/// fences before the latest of the other queue. Stamps are made only when asked for.
///
/// A *step* is a call of the communicator with a queue of rank 0, or one that ends a batch.
class Routine {
public:
  virtual ~Routine() = default;

  /// While it is recorded, this follows each step.
  virtual void end_step() = 0;
  /// Ends the recording, before the plan ends. False if it cannot be repeated.
  virtual bool finish() = 0;

  // A repetition is `start`, all of the steps, `count_fences`, and then the end of a plan.

  /// Submits the work of the other ranks. Launches take their varying arguments from these.
  virtual void start(const void* const* arguments, bool stamps) = 0;
  /// A send takes its data from `source`, since the host's may lie elsewhere each time.
  virtual void repeat_step(Endpoint source) = 0;
  /// Until then, the other ranks' queues must not be marked or given work.
  virtual void count_fences() = 0;
};

/// One of the places that a send is for. All of them have the same boxes on the sender's side.
struct Recipient {
  Endpoint end;
  std::span<const BoxCopy> boxes;
  Parcel parcel{}; ///< The communicator sets it.
};

/// A send never waits for its receives, which must be submitted later, in the order of the sends.
class Communicator {
public:
  virtual ~Communicator() = default;

  /// The bytes cross to each rank once. A broadcast involves all ranks, and so spares the sender.
  virtual void send(Queue& queue, Endpoint from, std::span<Recipient> recipients,
                    bool broadcasts) = 0;
  virtual void receive(Queue& queue, Endpoint to, std::span<const BoxCopy> boxes,
                       Parcel parcel) = 0;

  /// Sends the patch that `queue` has packed.
  virtual Parcel send_changes(Queue& queue, const Changes& changes, int rank) = 0;
  /// Like `Queue::apply_changes`, for a patch that was sent.
  virtual void receive_changes(Queue& queue, const Changes& changes, Parcel parcel,
                               std::atomic<Offset>& arrived) = 0;

  // A reduction involves all ranks. It combines patches for the same elements on their way to the
  // owner, in the order of the devices.

  /// `senders` has the rank of each patch, none of which is `owner`.
  virtual Parcel begin_reduction(const Changes& changes, std::span<const int> senders,
                                 int owner) = 0;
  /// Adds the patch that `queue` has packed, and counts the bytes of its elements in `sent`.
  virtual void contribute(Queue& queue, const Changes& changes, Parcel reduction,
                          std::atomic<Offset>& sent) = 0;
  /// Applies the result.
  virtual void end_reduction(Queue& queue, const Changes& changes, Parcel reduction) = 0;

  /// Ends a batch of sends, of which the small ones to one rank travel together.
  virtual void end_sends() = 0;
  /// Follows the receives of that batch. Only fences after this cover its sends and receives.
  virtual void end_receives() {}
  /// Hands the other ranks all that was submitted to them.
  virtual void end_plan() = 0;

  /// Records the work and the fences that follow, until the result is finished or destroyed. The
  /// other ranks' queues must have no unmarked work, and the boxes must outlive it.
  virtual std::unique_ptr<Routine> record() = 0;

  /// Null unless the job is to outlast lost ranks. It then has no broadcasts and no reductions.
  virtual Survival* survival() { return nullptr; }
};

} // namespace mekong
