// This rank's halves of transfers between ranks, as work in its own queues.
#pragma once

#include "runtime/cluster/link.h"
#include "runtime/devices/device.h"

namespace mekong::cluster {

/// Bytes of the program's data that have crossed between this rank and others.
struct Payload {
  std::atomic<Offset> sent = 0, received = 0;
};

/// See `Courier`. One thread submits at a time. It lives as long as the process.
class Porter {
public:
  /// `provider` is this rank's first device, whose host memory all of its devices can use.
  Porter(Link& link, Device& provider, Payload& payload)
      : link_(link), provider_(provider), payload_(payload) {}

  void send(Queue& queue, Endpoint from, std::span<const BoxCopy> boxes, int rank, Parcel parcel);
  void receive(Queue& queue, Endpoint to, std::span<const BoxCopy> boxes, Parcel parcel);
  void send_changes(Queue& queue, const Changes& changes, int rank, Parcel parcel);
  void receive_changes(Queue& queue, Changes changes, Parcel parcel, std::atomic<Offset>& arrived);
  void end_sends(Queue& queue);

private:
  /// Pinned memory that only this queue's work uses.
  char* staging(Queue& queue, Offset bytes);
  void post(int rank, Parcel parcel, std::string_view bytes);
  Frame take(Parcel parcel);

  Link& link_;
  Device& provider_;
  Payload& payload_;
  std::map<Queue*, std::span<char>> staging_;
};

} // namespace mekong::cluster
