// One rank's connection to all others, for any number of threads.
#pragma once

#include "runtime/cluster/collectives.h"
#include "runtime/cluster/roster.h"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <unordered_map>

namespace mekong::cluster {

/// Parcels that last as long as the job.
namespace channel {
constexpr Parcel greetings{0}, pulse{1}, commands{2}, notices{3}, stamps{4}, farewells{5},
    losses{6};
constexpr std::uint64_t count = 7;
} // namespace channel

/// These wrap around, so the later parcel may come first.
constexpr std::uint64_t distance(Parcel from, Parcel to) {
  return std::uint64_t(to) - std::uint64_t(from);
}
constexpr Parcel advanced(Parcel from, std::uint64_t by) {
  return Parcel{std::uint64_t(from) + by};
}

/// Ends this process with a message. The launcher then ends the other ranks.
[[noreturn]] void end_job(const std::string& message, int status = EXIT_FAILURE);

/// A parcel is a sequence of frames, which wait at the receiver until they are taken. MPI moves
/// only when it is called, so every thread that waits also polls. It is never destroyed.
class Link {
public:
  explicit Link(std::unique_ptr<Transport> transport);

  int rank() const { return transport_->rank(); }
  int size() const { return transport_->size(); }
  /// Only rank 0 may ask.
  Parcel new_parcel() { return new_parcels(1); }
  /// Returns the first of so many in a row.
  Parcel new_parcels(std::uint64_t count) { return Parcel{next_parcel_.fetch_add(count)}; }

  /// The frame leaves at the next flush or poll, in one message with others for that rank. There it
  /// arrives in `copies` parcels in a row.
  void post(int rank, Parcel parcel, std::string_view frame, unsigned copies = 1);
  /// Likewise for a large frame, which `write` puts straight into its message. It leaves at once.
  void post_written(int rank, Parcel parcel, std::size_t size, unsigned copies,
                    const std::function<void(char*)>& write);
  /// Like `post`, for `channel::commands`, down the tree, to one rank or to `everyone`.
  void post_command(int rank, std::string_view frame);
  std::size_t command_bytes() const { return command_bytes_; }
  /// Those that have their inputs start at the next poll.
  Collectives& collectives() { return collectives_; }
  /// The counter is raised now, and lowered once the memory has been sent or filled.
  void start_direct(const DirectTransfer& transfer, std::atomic<unsigned>& unfinished);
  bool is_cuda_aware() const { return transport_->is_cuda_aware(); }
  int direct_tags() const { return transport_->direct_tags(); }
  std::string library() const { return transport_->library(); }
  void flush();
  /// Blocks while much data is under way. That does not depend on anyone taking it.
  void await_room();

  void poll();
  std::optional<Frame> try_take(Parcel parcel);
  Frame take(Parcel parcel);
  /// For a frame of a transfer. It gives nothing while a loss interrupts the job.
  std::optional<Frame> take_data(Parcel parcel, unsigned hops = 1);
  /// Polls eagerly at first, and then sleeps for a small share of the time that it has waited.
  /// While no device is idle, each poll takes time from a kernel, so one that `may_doze` polls
  /// rarely. Threads of queues must not: they poll for the others when their queue is held up.
  /// What it waits for passes through so many ranks in a row.
  void wait_until(const std::function<bool()>& condition, bool may_doze = false, unsigned hops = 1);
  /// Adds to the count, which starts at one.
  void count_idle_devices(int change);
  /// Polls for a moment while messages are under way, and leaves the rest to another thread. Call
  /// it before turning to long work, since their other ends may be waiting for this rank.
  void linger();
  /// Makes waiting threads eager again, because a message is likely to come soon.
  void rouse();

  Roster& roster() { return roster_; }
  /// From now on, no rank depends on another for its commands, and MPI's errors do not end the job.
  void expect_losses();
  bool expects_losses() const { return expects_losses_; }

  /// Starts a thread that polls when no other does. With `watches`, it tells the roster if rank 0
  /// and another rank stop hearing from each other. It calls `chores` every few milliseconds.
  /// `crowding` is the number of ranks for each core, rounded up.
  void start_background(bool watches, unsigned crowding, std::function<void()> chores = {});
  /// Waits for all ranks to do the same.
  void close();

private:
  using Clock = std::chrono::steady_clock;

  /// Returns whether enough waits for that rank to leave at once.
  bool append(int rank, Parcel parcel, std::string_view frame, unsigned copies = 1);
  void pass_down(int addressee, std::string_view addressed_frame);
  /// Needs `inbox_mutex_`.
  void accept(Parcel parcel, Frame frame, unsigned copies);
  Clock::duration longest_sleep(bool dozes) const;
  bool yield_if_cheap(Clock::time_point now);
  void send_posted();
  void progress();
  void deliver(int source, std::string message);
  void check_pulses(bool watches);

  std::mutex transport_mutex_; ///< Is taken before the others.
  std::unique_ptr<Transport> transport_;
  std::vector<unsigned> silent_pulses_; ///< By rank.
  std::atomic<std::thread::id> closer_{};
  std::atomic<std::size_t> bytes_under_way_ = 0;

  std::atomic<bool> expects_losses_ = false;
  Roster roster_;           ///< Its lock is taken after `inbox_mutex_`, and before `outbox_mutex_`.
  Collectives collectives_; ///< Its lock is taken before those below.

  std::mutex outbox_mutex_;
  std::map<int, std::vector<std::string>> outbox_;
  std::atomic<std::size_t> command_bytes_ = 0;

  std::mutex inbox_mutex_; ///< Is taken before `outbox_mutex_`.
  std::unordered_map<Parcel, std::deque<Frame>> inbox_;

  std::mutex sleep_mutex_;
  std::condition_variable roused_, background_roused_;
  std::atomic<std::uint64_t> rousings_ = 0;
  std::atomic<int> idle_devices_ = 1;
  unsigned crowding_ = 2;
  std::atomic<Clock::time_point> crowded_until_{};
  std::atomic<unsigned> waiters_ = 0;
  std::atomic<std::uint64_t> next_parcel_ = channel::count;
};

} // namespace mekong::cluster
