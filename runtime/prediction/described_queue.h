// The queues of described devices and of their host, and the courier between described nodes.
#pragma once

#include "runtime/cluster/trees.h"
#include "runtime/prediction/recorder.h"

namespace mekong::prediction {

/// The index of a described device, or `host_place` for null.
int place_of(const Device* device);

class DescribedQueue final : public Queue {
public:
  /// `place` is a device's index, or `host_place`.
  DescribedQueue(Recorder& recorder, int place, int number)
      : recorder_(recorder), place_(place), number_(number) {}

  int place() const { return place_; }
  int number() const { return number_; }
  std::uint64_t submitted() const { return submitted_; }
  void record(Operation operation);
  /// Counts operations that a routine records, of which the last is a mark.
  void count_marked(std::uint64_t operations) { marked_ = submitted_ += operations; }
  /// Has the real device run it.
  void perform(const GridLaunch& launch);

  void launch(const GridLaunch& launch) override;
  void copy(Endpoint from, Endpoint to, std::span<const BoxCopy> boxes) override;
  void fill(Endpoint target, std::uint8_t value, std::span<const Box> boxes) override;
  void call(std::function<void()> function) override;
  /// Times here mean nothing, so scheduling stays with the described speeds.
  void stamp(std::function<void(Instant)>) override {}

  bool can_merge() const override { return true; }
  void fill_identity(const Changes& changes) override;
  void pack_changes(const Changes& changes) override;
  void apply_changes(const Changes& changes, std::atomic<Offset>& arrived) override;

  Fence mark() override;
  bool reached(std::uint64_t ticket) override;
  void wait(std::uint64_t ticket) override;

private:
  void await_foreign(Fence fence) override;

  Recorder& recorder_;
  int place_, number_;
  std::uint64_t submitted_ = 0, marked_ = 0;
};

class DescribedCourier final : public Courier {
public:
  explicit DescribedCourier(Recorder& recorder) : recorder_(recorder) {}

  Parcel send(Queue& queue, Endpoint from, std::span<const BoxCopy> boxes, int rank) override;
  void receive(Queue& queue, Endpoint to, std::span<const BoxCopy> boxes, Parcel parcel) override;
  Parcel send_changes(Queue& queue, const Changes& changes, int rank) override;
  void receive_changes(Queue& queue, const Changes& changes, Parcel parcel,
                       std::atomic<Offset>& arrived) override;
  void end_sends() override { trees_.end_batch(); }
  void end_plan() override;
  std::unique_ptr<Routine> record() override;

  /// Sets so many parcels aside, and returns the first. None may be under way.
  std::uint64_t take_parcels(std::uint64_t count);

private:
  /// A parcel between its two halves.
  struct Sent {
    Endpoint from;
    /// An upload really happens, and must do so before kernels that were submitted after its send.
    Recorder::Work* upload = nullptr;
  };

  Parcel new_parcel(Sent sent);
  void record_send(Queue& queue, double bytes, int rank, Parcel parcel);
  Sent record_receive(Queue& queue, double bytes, Parcel parcel);

  Recorder& recorder_;
  cluster::DataTrees trees_{[this](int, int) { return recorder_.job().speed.to_other_rank; }};
  std::vector<Sent> sent_; ///< Since the last moment at which all had been received.
  std::uint64_t first_parcel_ = 0, received_ = 0;
};

} // namespace mekong::prediction
