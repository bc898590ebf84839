// Rank 0's courier. It gives each half of a transfer to the porter of its rank.
#pragma once

#include "runtime/cluster/hub.h"
#include "runtime/cluster/porter.h"

#include <set>

namespace mekong::cluster {

class Dispatcher final : public Courier {
public:
  Dispatcher(Hub& hub, Device& home, Payload& payload)
      : hub_(hub), porter_(hub.link(), home, payload) {}

  Parcel send(Queue& queue, Endpoint from, std::span<const BoxCopy> boxes, int rank) override;
  void receive(Queue& queue, Endpoint to, std::span<const BoxCopy> boxes, Parcel parcel) override;
  Parcel send_changes(Queue& queue, const Changes& changes, int rank) override;
  void receive_changes(Queue& queue, const Changes& changes, Parcel parcel,
                       std::atomic<Offset>& arrived) override;
  void end_sends() override;
  void end_plan() override;

private:
  Hub& hub_;
  Porter porter_;
  std::set<Queue*> senders_;
  /// Of the current round of data. No more than two rounds wait at their receivers.
  std::set<Queue*> receivers_;
  Offset round_bytes_ = 0;
  Frontier previous_round_;
};

} // namespace mekong::cluster
