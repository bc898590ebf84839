// The commands of one queue that have not reached the driver yet.
#pragma once

#include "runtime/devices/gpu/backlog.h"
#include "runtime/devices/gpu/moves.h"

namespace mekong::gpu {

class Submitter;

/// Its steps find their operands in it, so that none needs memory for captures. They must not
/// throw.
struct Command {
  /// Blocks until the command is due. Empty if it is due as soon as it is first in its lane.
  std::function<void(const Command&)> wait;
  /// If set, a cheap way to find out that `wait` would return at once.
  std::function<bool(const Command&)> is_due;
  /// Must not block. May be empty.
  std::function<void(const Command&)> run;

  Fence fence;
  Route route;
  std::vector<BoxCopy> pieces;
  GridLaunch launch;
  std::vector<std::byte> argument_bytes;
  std::vector<const void*> arguments;

  /// Sets `launch`, with its own copy of the arguments.
  void keep(const GridLaunch& original);
};

/// A ring between the thread that fills a queue and a submitter. It grows when it is full, and its
/// commands keep their storage, so a steady stream of work allocates nothing.
class Lane {
public:
  explicit Lane(Submitter& submitter) : submitter_(submitter) {}

  /// Whether every command has finished. Any thread may ask.
  bool is_empty() const { return popped_ == pushed_; }
  void wait_until_empty() const;

  /// The command to fill in. Its steps are empty.
  Command& next() { return back_->command; }
  /// Hands that over. While too many wait, this blocks, but only as long as they advance: they may
  /// be waiting for this very thread.
  void push();

  /// For the submitter: runs the first command if it is due, and says whether it did. Where another
  /// lane could go on, a helper thread does the waiting: at once, or when polling `is_impatient`.
  bool advance(bool is_impatient);
  /// For the submitter: whether `advance` has anything to look at.
  bool needs_attention() const { return !is_with_helper_ && !is_empty(); }

private:
  struct Slot {
    Command command;
    Slot* next = this;
  };

  void keep_within_limit();

  Submitter& submitter_;
  std::deque<Slot> slots_{1};
  Slot* back_ = &slots_.front();
  std::size_t raised_limit_ = 0;
  alignas(64) std::atomic<std::size_t> pushed_ = 0;
  alignas(64) std::atomic<std::size_t> popped_ = 0;
  Slot* front_ = back_;
  std::atomic<bool> is_with_helper_ = false;
  Backlog helper_;
};

} // namespace mekong::gpu
