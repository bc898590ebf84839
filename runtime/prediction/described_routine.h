// A routine between described nodes. The recording must still list all that they do, but writing
// that down stands for their work, and is not the first node's time.
#pragma once

#include "runtime/devices/kept_launch.h"
#include "runtime/prediction/described_queue.h"

namespace mekong::prediction {

class DescribedRoutine final : public Routine {
public:
  /// Starts to record.
  DescribedRoutine(Recorder& recorder, DescribedCommunicator& communicator);
  ~DescribedRoutine() override;
  DescribedRoutine(const DescribedRoutine&) = delete;

  /// After the queue has counted it.
  void add(DescribedQueue& queue, const Operation& operation);
  /// After its operation.
  void add_launch(const DescribedQueue& queue, const GridLaunch& launch);
  void add_fill(const DescribedQueue& queue, const Recorder::Work& work);
  /// Likewise, for an operation of the communicator's.
  void add_half(DescribedQueue& queue, const Operation& operation);
  /// It becomes part of the next step, and is told where the data of a send lies.
  void add_action(std::function<void(Endpoint source)> action) {
    actions_.push_back(std::move(action));
  }
  void add_merged(std::atomic<Offset>& total, Offset bytes) {
    merged_ = &total;
    merged_bytes_ += bytes;
  }
  void add_relay(const Operation& relay) { others_.push_back({nullptr, relay}); }
  /// Before its operation.
  void note_await(const DescribedQueue& queue, DescribedQueue& awaited);

  void end_step() override { step_ends_.push_back(actions_.size()); }
  bool finish() override;
  void start(const void* const* arguments, bool stamps) override;
  void repeat_step(Endpoint source) override;
  void count_fences() override;

private:
  struct Step {
    DescribedQueue* queue;
    Operation operation;
    std::optional<KeptLaunch> launch{};
  };
  /// A queue of another node.
  struct Member {
    DescribedQueue* queue = nullptr;
    std::uint64_t recorded_from = 0, operations = 0;
    std::uint64_t advance = 0; ///< Of its tickets, from the recording to the latest repetition.
  };

  int node_of(const DescribedQueue& queue) const { return recorder_.job().node_of(queue.place()); }
  Member& join(DescribedQueue& queue, std::uint64_t submitted_before);
  /// With the parcels and tickets of the latest repetition.
  Operation advanced(Operation operation) const;

  Recorder& recorder_;
  DescribedCommunicator& communicator_;
  std::uint64_t first_parcel_, parcels_ = 0, parcel_advance_ = 0;
  std::vector<Member> members_; ///< By the number of the queue.
  std::vector<Step> others_;
  std::vector<Recorder::Work> fills_; ///< Those of other nodes.
  std::vector<std::function<void(Endpoint)>> actions_;
  std::vector<std::size_t> step_ends_;
  std::size_t next_step_ = 0, next_action_ = 0;
  std::atomic<Offset>* merged_ = nullptr;
  Offset merged_bytes_ = 0;
  bool is_spoilt_ = false;
};

} // namespace mekong::prediction
