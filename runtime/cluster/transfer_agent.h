// This rank's halves of transfers between ranks, as work in its own queues.
#pragma once

#include "runtime/cluster/compressor.h"
#include "runtime/cluster/link.h"
#include "runtime/devices/device.h"

#include <set>

namespace mekong::cluster {

/// Bytes of the program's data that have crossed between this rank and others.
struct Payload {
  std::atomic<Offset> sent = 0, received = 0;
  std::atomic<Offset> saved = 0; ///< Of those sent, by compression.
};

/// A rank that a send is for, and how many of its devices receive it.
struct Destination {
  int rank = 0;
  unsigned copies = 0;
};

/// Precedes each patch in a reduction, since MPI tells its operation nothing else.
struct PatchShape {
  MergeRule rule;
  PatchLayout layout;
};

/// See `Communicator`. One thread submits at a time. It lives as long as the process.
class TransferAgent {
public:
  /// `provider` is this rank's first device, whose host memory all of its devices can use. It is
  /// null if the rank has none. See `Compressor` for `bandwidths`.
  TransferAgent(Link& link, Device* provider, Payload& payload,
                const std::vector<double>& bandwidths)
      : link_(link), provider_(provider), payload_(payload), compressor_(bandwidths) {}

  /// The sizes of the frames that a send of these boxes makes.
  static std::vector<Offset> frames_of(std::span<const BoxCopy> boxes);

  void send(Queue& queue, Endpoint from, std::span<const BoxCopy> boxes,
            std::vector<Destination> destinations, Parcel parcel);
  void receive(Queue& queue, Endpoint to, std::span<const BoxCopy> boxes, Parcel parcel);
  void send_changes(Queue& queue, const Changes& changes, int rank, Parcel parcel);
  void receive_changes(Queue& queue, Changes changes, Parcel parcel, std::atomic<Offset>& arrived);
  void end_sends(Queue& queue);

  // All ranks must take their parts in collectives in the same order.

  void broadcast(Queue& queue, Endpoint from, std::span<const BoxCopy> boxes);
  /// On each of the other ranks, where `copies` receives follow.
  void join_broadcast(int root, std::span<const Offset> frames, Parcel parcel, unsigned copies);
  /// On each rank, where so many `contributions` follow.
  void join_reduction(int root, PatchShape shape, Parcel parcel, unsigned contributions);
  void contribute(Queue& queue, const Changes& changes, Parcel parcel, std::atomic<Offset>& sent);
  void end_reduction(Queue& queue, Changes changes, Parcel parcel);

  /// Starts one half of a transfer that MPI does in place. Each box is one row, and one message.
  void start_direct(Queue& queue, bool sends, Address base, std::span<const BoxCopy> boxes,
                    int peer, Parcel parcel);
  /// Later work waits for all that this queue has started.
  void finish_direct(Queue& queue);

private:
  /// The direct transfers that are queued, and have not started. Any thread may use it.
  class Turns {
  public:
    using Line = std::tuple<bool, int, int>; ///< Direction, peer and tag.

    void join(Line line, Parcel parcel) {
      const std::lock_guard lock(mutex_);
      waiting_.emplace(line, parcel);
    }
    bool is_first(Line line, Parcel parcel) {
      const std::lock_guard lock(mutex_);
      return waiting_.lower_bound({line, Parcel{}})->second == parcel;
    }
    void leave(Line line, Parcel parcel) {
      const std::lock_guard lock(mutex_);
      waiting_.erase({line, parcel});
    }

  private:
    std::mutex mutex_;
    std::set<std::pair<Line, Parcel>> waiting_;
  };

  /// A reduction whose contributions are still being submitted.
  struct Reduction {
    std::uint64_t place;
    unsigned contributions, submitted = 0;
  };

  /// Has the queue call `use` with each chunk's number and packed bytes.
  void pack(Queue& queue, Endpoint from, std::span<const BoxCopy> boxes,
            std::function<void(std::size_t, std::string_view)> use);
  /// Gives an input to a collective, and gets that going.
  void supply(std::uint64_t place, std::size_t input, std::string bytes);
  /// Pinned memory that only this queue's work uses.
  char* staging(Queue& queue, Offset bytes);
  void post(Destination to, Parcel parcel, std::string_view bytes);
  /// See `Link::take_data`.
  std::optional<Frame> take(Parcel parcel, unsigned hops = 1);
  /// These compress where it pays. The receiver can tell by the size.
  void post_chunk(Destination to, Parcel parcel, std::string_view bytes);
  std::optional<Frame> take_chunk(Parcel parcel, std::size_t size);

  Link& link_;
  Device* provider_;
  Payload& payload_;
  Compressor compressor_;
  std::map<Queue*, std::atomic<unsigned>> unfinished_; ///< Direct transfers.
  Turns turns_;
  std::map<Parcel, Reduction> reductions_;
  std::atomic<Offset> reduced_ = 0; ///< Nobody reads it: those bytes count where they are sent.
  std::map<Queue*, std::span<char>> staging_;
};

} // namespace mekong::cluster
