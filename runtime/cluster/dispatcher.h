// Rank 0's communicator. It gives each half of a transfer to the transfer agent of its rank.
#pragma once

#include "runtime/cluster/remote_routine.h"
#include "runtime/cluster/transfer_agent.h"
#include "runtime/cluster/workload.h"

#include <set>

namespace mekong::cluster {

class Dispatcher final : public Communicator {
public:
  /// With `is_direct`, MPI takes contiguous data straight from a GPU.
  Dispatcher(Hub& hub, TransferAgent& transfer_agent, const Devices& local, bool is_direct)
      : hub_(hub), transfer_agent_(transfer_agent), workload_(hub.link(), local),
        is_direct_(is_direct) {}

  void send(Queue& queue, Endpoint from, std::span<Recipient> recipients, bool broadcasts) override;
  void receive(Queue& queue, Endpoint to, std::span<const BoxCopy> boxes, Parcel parcel) override;
  Parcel send_changes(Queue& queue, const Changes& changes, int rank) override;
  void receive_changes(Queue& queue, const Changes& changes, Parcel parcel,
                       std::atomic<Offset>& arrived) override;
  Parcel begin_reduction(const Changes& changes, std::span<const int> senders, int owner) override;
  void contribute(Queue& queue, const Changes& changes, Parcel reduction,
                  std::atomic<Offset>& sent) override;
  void end_reduction(Queue& queue, const Changes& changes, Parcel reduction) override;
  void end_sends() override;
  void end_receives() override;
  void end_plan() override;
  std::unique_ptr<Routine> record() override {
    return std::make_unique<RemoteRoutine>(hub_, round_);
  }
  Survival* survival() override {
    return hub_.link().expects_losses() ? &hub_.link().roster() : nullptr;
  }

private:
  /// The messages of a direct transfer, and where they come from.
  struct Direct {
    int source;
    std::vector<BoxCopy> messages;
  };

  /// Does rank 0's own part now, and in each repetition of the routine that is being recorded.
  void do_here(RemoteRoutine::Action action, Endpoint source = {});
  void note_delivery(Queue& queue, Offset bytes);
  void broadcast(Queue& queue, Endpoint from, std::span<const BoxCopy> boxes,
                 const std::map<int, unsigned>& copies, Parcel parcel);
  void start_direct(Queue& queue, bool sends, Endpoint end, std::vector<BoxCopy> messages, int peer,
                    Parcel parcel);

  Hub& hub_;
  TransferAgent& transfer_agent_;
  Workload workload_;
  bool is_direct_;
  std::map<std::pair<Parcel, int>, Direct> direct_; ///< By parcel and receiver, until the receive.
  std::set<Queue*> direct_queues_;
  std::set<Queue*> senders_;
  /// The current round of data. No more than two rounds wait at their receivers.
  Deliveries round_;
  Frontier previous_round_;
};

} // namespace mekong::cluster
