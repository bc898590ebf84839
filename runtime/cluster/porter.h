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

/// See `Courier`. One thread submits at a time. It lives as long as the process.
class Porter {
public:
  /// `provider` is this rank's first device, whose host memory all of its devices can use. It is
  /// null if the rank has none. See `Compressor` for `bandwidths`.
  Porter(Link& link, Device* provider, Payload& payload, const std::vector<double>& bandwidths)
      : link_(link), provider_(provider), payload_(payload), compressor_(bandwidths) {}

  /// How many frames a send of these boxes makes.
  static std::size_t frames_of(std::span<const BoxCopy> boxes);

  void send(Queue& queue, Endpoint from, std::span<const BoxCopy> boxes, int rank, Parcel parcel);
  void receive(Queue& queue, Endpoint to, std::span<const BoxCopy> boxes, Parcel parcel);
  void send_changes(Queue& queue, const Changes& changes, int rank, Parcel parcel);
  void receive_changes(Queue& queue, Changes changes, Parcel parcel, std::atomic<Offset>& arrived);
  void end_sends(Queue& queue);
  /// See `Link::relay`.
  void relay(Parcel parcel, std::size_t frames, Offset bytes, int rank, Parcel as);

  /// Starts one half of a transfer that MPI does in place. Each box is one row.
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

  /// Pinned memory that only this queue's work uses.
  char* staging(Queue& queue, Offset bytes);
  void post(int rank, Parcel parcel, std::string_view bytes);
  Frame take(Parcel parcel);
  /// These compress where it pays. The receiver can tell by the size.
  void post_chunk(int rank, Parcel parcel, std::string_view bytes);
  Frame take_chunk(Parcel parcel, std::size_t size);

  Link& link_;
  Device* provider_;
  Payload& payload_;
  Compressor compressor_;
  std::map<Queue*, std::atomic<unsigned>> unfinished_; ///< Direct transfers.
  Turns turns_;
  std::map<Queue*, std::span<char>> staging_;
};

} // namespace mekong::cluster
