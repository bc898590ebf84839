// A routine between real ranks: commands that they remember, and a small broadcast sets off.
#pragma once

#include "runtime/cluster/remote_queue.h"

namespace mekong::cluster {

/// Data that is on its way to some queues.
struct Deliveries {
  std::set<Queue*> receivers;
  Offset bytes = 0;
  std::uint64_t number = 0; ///< Tells one round from the next.

  void add(Queue& receiver, Offset more) {
    receivers.insert(&receiver);
    bytes += more;
  }
};

class RemoteRoutine final : public Routine {
public:
  /// Rank 0's own work for a transfer. It is told how far the parcels have advanced, and where the
  /// data of a send now lies.
  using Action = std::function<void(std::uint64_t advance, Endpoint source)>;

  /// Starts to record. Each repetition adds its deliveries to `round`.
  RemoteRoutine(Hub& hub, Deliveries& round);
  ~RemoteRoutine() override;
  RemoteRoutine(const RemoteRoutine&) = delete;

  void add(int rank, CommandHeader header, std::string_view arguments,
           std::span<const Blank> blanks);
  void add_mark(RemoteQueue& queue) { ++recorded_marks_[&queue]; }
  /// It becomes part of the next step.
  void add_action(Action action) { actions_.push_back(std::move(action)); }
  void add_delivery(Queue& receiver, Offset bytes) { deliveries_.add(receiver, bytes); }
  /// Something has happened that needs rank 0 each time.
  void spoil() { is_spoilt_ = true; }

  void end_step() override { step_ends_.push_back(actions_.size()); }
  bool finish() override;
  void start(const void* const* arguments, bool stamps) override;
  void repeat_step(Endpoint source) override;
  void count_fences() override;

private:
  Hub& hub_;
  Deliveries& round_;
  Parcel first_recorded_, first_repeated_{};
  std::uint64_t parcels_ = 0;
  Shares shares_; ///< Until the ranks have been taught them.
  std::optional<std::uint64_t> number_;
  std::vector<int> ranks_;
  std::map<std::uint32_t, Blank> varying_; ///< Within `values_`, by parameter.
  std::string values_;
  std::map<RemoteQueue*, std::uint64_t> recorded_marks_;
  std::vector<std::pair<RemoteQueue*, std::uint64_t>> marks_; ///< The same, once it is finished.
  std::vector<Action> actions_;
  std::vector<std::size_t> step_ends_;
  std::size_t next_step_ = 0, next_action_ = 0;
  Deliveries deliveries_;
  std::optional<std::uint64_t> joined_round_; ///< That which has its receivers already.
  bool is_spoilt_ = false;
};

} // namespace mekong::cluster
