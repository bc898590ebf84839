// Waits that must not hold up the thread that asks for them. A stream could wait in a host function
// instead, but the driver may run all of those on one thread and forbids them to wait for its own
// work, so that can deadlock.
#pragma once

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

  /// Returns at once. The task must not throw.
  void push(std::function<void()> task);

private:
  void serve();

  std::mutex mutex_;
  std::condition_variable pushed_;
  std::deque<std::function<void()>> tasks_;
  bool stopping_ = false;
  std::thread server_;
};

} // namespace mekong::gpu
