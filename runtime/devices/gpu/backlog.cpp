#include "runtime/devices/gpu/backlog.h"

namespace mekong::gpu {

Backlog::~Backlog() {
  if (!server_.joinable()) return;
  push([this] { stopping_ = true; });
  server_.join();
}

void Backlog::push(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  if (!server_.joinable()) server_ = std::thread([this] { serve(); });
  tasks_.push_back(std::move(task));
  pushed_.notify_one();
}

void Backlog::serve() {
  while (!stopping_) {
    std::unique_lock lock(mutex_);
    pushed_.wait(lock, [&] { return !tasks_.empty(); });
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

} // namespace mekong::gpu
