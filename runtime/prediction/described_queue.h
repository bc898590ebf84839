// The queues of described devices and of their host, and the communicator between described nodes.
#pragma once

#include "runtime/devices/value_scan.h"
#include "runtime/prediction/recorder.h"

namespace mekong::prediction {

/// The index of a described device, or `host_place` for null.
int place_of(const Device* device);
/// Has the real device run it.
Recorder::Work launching(const GridLaunch& launch);

class DescribedQueue final : public Queue, public ScanningQueue {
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

  void launch(const GridLaunch& launch) override;
  void copy(Endpoint from, Endpoint to, std::span<const BoxCopy> boxes) override;
  void collect(std::span<const PeerCopy> copies) override;
  void fill(Endpoint target, std::uint8_t value, std::span<const Box> boxes) override;
  void call(std::function<void()> function) override;
  /// This machine's clock means nothing here.
  void stamp(std::function<void(Instant)>) override {}
  std::optional<double> simulated_seconds() const override { return busy_seconds_; }

  bool can_merge() const override { return true; }
  void fill_identity(const Changes& changes) override;
  void pack_changes(const Changes& changes) override;
  void apply_changes(const Changes& changes, std::atomic<Offset>& arrived) override;
  std::optional<std::vector<ValueScan::Bucket>> scan_values(const ValueScan& scan) override;

  Fence mark() override;
  bool reached(std::uint64_t ticket) override;
  void wait(std::uint64_t ticket) override;

private:
  void await_foreign(Fence fence) override;

  Recorder& recorder_;
  int place_, number_;
  std::uint64_t submitted_ = 0, marked_ = 0;
  double busy_seconds_ = 0;
  /// Of the scans and downloads since the last wait, which a real clock would see pass in the next.
  std::atomic<double> stall_seconds_ = 0;
};

class DescribedCommunicator final : public Communicator {
public:
  explicit DescribedCommunicator(Recorder& recorder) : recorder_(recorder) {}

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
  void end_plan() override;
  std::unique_ptr<Routine> record() override;

  /// Sets so many parcels aside, and returns the first. None may be under way.
  std::uint64_t take_parcels(std::uint64_t count);
  /// Real work that must follow all fills and uploads of the present plan.
  void perform_last(Recorder::Work work) { last_work_.push_back(std::move(work)); }

private:
  struct Reduction {
    int owner = 0;
    double bytes = 0;
    Endpoint origin;
    std::vector<DescribedQueue*> contributors{};
    std::vector<Parcel> for_owner{};
  };

  Parcel new_parcel(Endpoint from);
  /// Records work of the communicator's own, which a routine must repeat even on the first node.
  void record_half(DescribedQueue& queue, const Operation& operation);
  void record_send(Queue& queue, double bytes, int rank, Parcel parcel);
  /// Returns where the parcel came from.
  Endpoint record_receive(Queue& queue, double bytes, Parcel parcel);
  void record_relay(int from, Parcel source, int to, Parcel parcel, double bytes);
  void count_merged(std::atomic<Offset>& total, double bytes);
  void send_up_tree(Reduction& reduction);

  Recorder& recorder_;
  std::vector<Endpoint> sent_; ///< Since the last moment at which all had been received.
  std::uint64_t first_parcel_ = 0, received_ = 0;
  std::vector<Reduction> reductions_; ///< Of the present plan.
  std::vector<Recorder::Work> last_work_;
};

} // namespace mekong::prediction
