// Rank 0's end of the protocol: it gives commands, and keeps what the other ranks report.
#pragma once

#include "runtime/cluster/commands.h"
#include "runtime/cluster/network.h"
#include "runtime/cluster/roll_call.h"

namespace mekong::cluster {

class RemoteRoutine;

/// A device or a queue of another rank.
struct Target {
  int rank = 0;
  unsigned number = 0;
};

/// Any thread may use it.
class Hub {
public:
  /// See `Network` for `machines`.
  Hub(Link& link, CommandWriter& commands, FaultLatch& faults, std::vector<int> machines);

  Link& link() const { return link_; }
  CommandWriter& commands() const { return commands_; }
  FaultLatch& faults() const { return faults_; }
  const Network& network() const { return network_; }

  /// These leave with the next `flush`, request or watch, or after some milliseconds.
  void tell(Target queue, QueueCommand command, std::string_view arguments = {}, Parcel parcel = {},
            std::span<const Blank> blanks = {});
  /// If this fails there, the job ends.
  void tell(Target device, DeviceCommand command, std::string_view arguments = {});
  void flush() { commands_.send(); }
  /// Whether the calling thread has submitted a plan, and so is the program's and not a queue's.
  static inline thread_local bool is_program_thread = false;
  /// Gets a copy of what queues are told. Only for the thread that submits.
  RemoteRoutine* recording = nullptr;

  Parcel request(Target device, DeviceCommand command, std::string_view arguments = {});
  /// Waits for the results of a request, or throws its error. A lost rank has none.
  std::optional<Frame> results(Parcel request, int rank);
  std::optional<Frame> try_ask(Target device, DeviceCommand command, std::string_view arguments) {
    return results(request(device, command, arguments), device.rank);
  }
  /// Throws for a lost rank.
  Frame ask(Target device, DeviceCommand command, std::string_view arguments);
  bool is_lost(Target target) const { return link_.roster().is_lost(target.rank); }

  /// Asks for a notice when a ticket is reached.
  void watch(Target queue, std::uint64_t ticket);
  /// Asks about sorted fences together. Once the result is reached, so are their queues' tickets.
  std::shared_ptr<JointFence> call_roll(std::vector<RemoteFence> fences);
  /// The highest ticket that this queue is known to have reached. The reference stays valid.
  const std::atomic<std::uint64_t>& progress_of(Target queue);
  /// Where the bytes that other ranks merge are counted.
  void count_merges_in(std::atomic<Offset>& total) { merged_ = &total; }
  /// Acts on the notices that have arrived.
  void read_notices();

  /// For the next `QueueCommand::stamp` of this queue.
  void expect_stamp(Target queue, std::function<void(Instant)> note);
  /// Passes on the stamps that have arrived.
  void read_stamps();

private:
  using QueueKey = std::pair<int, std::uint64_t>;
  struct Notes {
    std::uint64_t first = 0; ///< The number of the stamp that the front one is for.
    std::deque<std::function<void(Instant)>> waiting;
  };

  struct RollCall;

  void note_fault(cudaError_t fault, int rank);
  /// These two need `mutex_`.
  void advance(RemoteFence fence);
  void add_to_roll_call(Answer answer, int children);
  std::function<void(Instant)> take_note(int rank, const Stamp& stamp);

  Link& link_;
  CommandWriter& commands_;
  FaultLatch& faults_;
  Network network_;
  std::atomic<std::atomic<Offset>*> merged_ = nullptr;
  std::mutex mutex_;
  std::vector<std::deque<std::atomic<std::uint64_t>>> progress_{
      std::size_t(link_.size())};                                 ///< By rank and queue.
  std::map<std::uint64_t, std::shared_ptr<RollCall>> roll_calls_; ///< The unfinished ones.
  std::uint64_t last_roll_call_ = 0, last_finished_ = 0;
  std::mutex stamp_mutex_; ///< Is held while notes are called, which keeps them in order.
  std::mutex notes_mutex_;
  std::map<QueueKey, Notes> notes_;
};

} // namespace mekong::cluster
