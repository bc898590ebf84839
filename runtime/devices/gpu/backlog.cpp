#include "runtime/devices/gpu/backlog.h"

#include <algorithm>

namespace mekong::gpu {
namespace {

/// How far the program may run ahead.
constexpr std::size_t max_tasks = 4096;
/// Tasks that do not advance for this long, for each that waits, may be held. Twice as many are
/// then allowed. Slow tasks thus raise the limit only until the patience outlasts them.
constexpr std::chrono::microseconds patience{25};

} // namespace

Backlog::~Backlog() {
  if (!server_.joinable()) return;
  push([this] { stopping_ = true; });
  server_.join();
}

void Backlog::push(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  if (!server_.joinable()) server_ = std::thread([this] { serve(); });
  if (empty()) raised_limit_ = 0;
  const std::size_t limit = std::max(max_tasks, raised_limit_);
  if (!changed_.wait_for(lock, limit * patience, [&] { return unfinished_ < limit; }))
    raised_limit_ = 2 * limit;
  tasks_.push_back(std::move(task));
  ++unfinished_;
  changed_.notify_all();
}

void Backlog::wait_until_empty() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return empty(); });
}

void Backlog::serve() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    changed_.wait(lock, [&] { return !tasks_.empty(); });
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    --unfinished_;
    changed_.notify_all();
  }
}

} // namespace mekong::gpu
