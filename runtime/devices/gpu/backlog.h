// Work that cannot be handed to the driver yet, because something on the host must happen first.
// A stream could wait in a host function instead, but the driver may run all of those on one thread
// and forbids them to wait for its own work, so that can deadlock.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace mekong::gpu {

/// Runs tasks in order, on a thread that starts with the first of them.
class Backlog {
public:
  /// Finishes the tasks.
  ~Backlog();

  /// Whether every task has finished.
  bool empty() const { return unfinished_ == 0; }
  /// The task must not throw. While too many wait, this blocks, but only as long as they advance:
  /// they may be waiting for this very thread.
  void push(std::function<void()> task);
  void wait_until_empty();

private:
  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;
  std::atomic<std::size_t> unfinished_ = 0;
  std::size_t raised_limit_ = 0; ///< How many may wait, if that has had to be raised.
  bool stopping_ = false;
  std::thread server_;
};

} // namespace mekong::gpu
