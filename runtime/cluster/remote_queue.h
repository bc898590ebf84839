// A queue of another rank, as rank 0 sees it.
#pragma once

#include "runtime/cluster/hub.h"

#include <set>

namespace mekong::cluster {

/// Work becomes commands, which need no answer. The rank reports only the tickets that someone
/// asks about. Both ends of its copies must be devices of its rank.
class RemoteQueue final : public Queue {
public:
  RemoteQueue(Hub& hub, Target target, bool can_merge)
      : hub_(hub), target_(target), can_merge_(can_merge), progress_(hub.progress_of(target)) {}

  void submit(QueueCommand command, std::string_view arguments = {}, Parcel parcel = {},
              std::span<const Blank> blanks = {});
  /// For a device's command that puts work into this queue.
  void submit(Target device, DeviceCommand command, std::string_view arguments);

  void launch(const GridLaunch& launch) override;
  void copy(Endpoint from, Endpoint to, std::span<const BoxCopy> boxes) override;
  void fill(Endpoint target, std::uint8_t value, std::span<const Box> boxes) override;
  void call(std::function<void()> function) override;
  void stamp(std::function<void(Instant)> note) override;
  void expect_stamp(std::function<void(Instant)>&& note) override {
    hub_.expect_stamp(target_, std::move(note));
  }

  bool can_merge() const override { return can_merge_; }
  void fill_identity(const Changes& changes) override;
  void pack_changes(const Changes& changes) override;
  void apply_changes(const Changes& changes, std::atomic<Offset>& arrived) override;

  Fence mark() override;
  bool reached(std::uint64_t ticket) override;
  void wait(std::uint64_t ticket) override;
  bool is_remote() const override { return true; }
  std::shared_ptr<JointFence> ask_about(const Frontier& frontier) override;

  /// Counts marks that a routine has made.
  void count_marks(std::uint64_t count);

private:
  /// Keeps the program from running too far ahead of the queue.
  void hold_back();
  void await_foreign(Fence fence) override;
  void watch(std::uint64_t ticket);
  bool has_heard_of(std::uint64_t ticket);
  Queue& relay();
  /// Later work waits for all that is in the relay.
  void await_relay();

  Hub& hub_;
  Target target_;
  bool can_merge_;
  const std::atomic<std::uint64_t>& progress_;
  /// Waits on rank 0 for the fences of other ranks. Opened on first use.
  std::unique_ptr<Queue> relay_;

  // Only the submitting thread uses these.
  std::uint64_t marks_ = 0;
  bool has_unmarked_work_ = false;

  std::mutex watching_;
  std::set<std::uint64_t> watched_;
};

} // namespace mekong::cluster
