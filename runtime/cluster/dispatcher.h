// Rank 0's courier. It gives each half of a transfer to the porter of its rank.
#pragma once

#include "runtime/cluster/porter.h"
#include "runtime/cluster/remote_routine.h"
#include "runtime/cluster/trees.h"
#include "runtime/cluster/workload.h"

#include <set>

namespace mekong::cluster {

class Dispatcher final : public Courier {
public:
  /// With `is_direct`, MPI takes contiguous data straight from a GPU.
  Dispatcher(Hub& hub, Porter& porter, const Devices& local, bool is_direct)
      : hub_(hub), porter_(porter), workload_(hub.link(), local), is_direct_(is_direct),
        trees_([&hub](int from, int to) { return hub.network().speed(from, to); }) {}

  Parcel send(Queue& queue, Endpoint from, std::span<const BoxCopy> boxes, int rank) override;
  void receive(Queue& queue, Endpoint to, std::span<const BoxCopy> boxes, Parcel parcel) override;
  Parcel send_changes(Queue& queue, const Changes& changes, int rank) override;
  void receive_changes(Queue& queue, const Changes& changes, Parcel parcel,
                       std::atomic<Offset>& arrived) override;
  void end_sends() override;
  void end_receives() override;
  void end_plan() override;
  std::unique_ptr<Routine> record() override {
    return std::make_unique<RemoteRoutine>(hub_, round_);
  }

private:
  /// Takes a step of rank 0's own now, and in each repetition of the routine that is being
  /// recorded.
  template <class Step>
  void do_here(bool sends, const Step& step);
  /// False if the holder has to send it.
  bool relay(Endpoint from, std::span<const BoxCopy> boxes, int rank, Parcel parcel);
  void start_direct(Queue& queue, bool sends, Endpoint end, std::span<const BoxCopy> boxes,
                    int peer, Parcel parcel);

  Hub& hub_;
  Porter& porter_;
  Workload workload_;
  bool is_direct_;
  DataTrees trees_;
  std::map<Parcel, int> direct_sources_; ///< Until the receive.
  std::set<Queue*> direct_queues_;
  std::set<Queue*> senders_;
  /// The current round of data. No more than two rounds wait at their receivers.
  Deliveries round_;
  Frontier previous_round_;
};

} // namespace mekong::cluster
