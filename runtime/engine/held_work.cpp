#include "runtime/engine/held_work.h"

#include <algorithm>
#include <condition_variable>
#include <utility>

namespace mekong {
namespace {

/// Further streams share these, as they share a GPU's hardware queues.
constexpr std::size_t max_lanes = 32;

} // namespace

/// A thread that runs steps in order. A fence of it is reached when its step has run and all that
/// the step was given or has submitted has finished. Devices' work never goes into it.
class HeldWork::Lane final : public Queue {
public:
  ~Lane() override {
    {
      const std::lock_guard lock(mutex_);
      is_stopping_ = true;
    }
    changed_.notify_all();
    thread_.join();
  }

  Fence push(const Frontier& after, Step step) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back({after, std::move(step)});
    changed_.notify_all();
    return {this, ++pushed_};
  }

  /// Whether a step that is pushed now would depend on nothing through this lane.
  bool is_idle() { return reached(pushed_); }

  /// The work of a step, or nothing if that has not run.
  std::optional<Frontier> work_of(std::uint64_t ticket, bool waits) {
    std::unique_lock lock(mutex_);
    if (waits) changed_.wait(lock, [&] { return steps_run_ >= ticket; });
    if (steps_run_ < ticket) return std::nullopt;
    const std::uint64_t age = steps_run_ - ticket;
    return age < unfinished_.size() ? unfinished_.rbegin()[age] : Frontier();
  }

  Fence mark() override { return {this, pushed_}; }
  bool reached(std::uint64_t ticket) override {
    const std::optional<Frontier> work = work_of(ticket, false);
    return work && work->reached();
  }
  void wait(std::uint64_t ticket) override { work_of(ticket, true)->wait(); }

  void launch(const GridLaunch&) override { refuse(); }
  void copy(Endpoint, Endpoint, std::span<const BoxCopy>) override { refuse(); }
  void fill(Endpoint, std::uint8_t, std::span<const Box>) override { refuse(); }
  void call(std::function<void()>) override { refuse(); }

  unsigned long long last_stream = 0;

private:
  struct Task {
    Frontier after;
    Step step;
  };

  void await_foreign(Fence) override { refuse(); }
  [[noreturn]] static void refuse() {
    throw std::logic_error("work was submitted behind a callback that has not run");
  }

  /// Only this thread changes `unfinished_`, so it may look without the lock.
  void forget_finished_work() {
    while (!unfinished_.empty() && unfinished_.front().reached()) {
      unfinished_.front().wait(); // For its stamps.
      const std::lock_guard lock(mutex_);
      unfinished_.pop_front();
    }
  }

  void serve() {
    for (;; forget_finished_work()) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return is_stopping_ || !tasks_.empty(); });
      if (tasks_.empty()) return;
      Task task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      wait_until_submitted(task.after);
      resolve(task.after);
      std::exchange(task.step, nullptr)(task.after);
      // A fence covers all that is before it in its queue.
      if (!unfinished_.empty()) task.after.add(unfinished_.back());
      lock.lock();
      unfinished_.push_back(std::move(task.after));
      ++steps_run_;
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  std::deque<Frontier> unfinished_; ///< The work of the latest steps. That of others has finished.
  std::atomic<std::uint64_t> pushed_ = 0, steps_run_ = 0;
  bool is_stopping_ = false;
  std::thread thread_{[this] { serve(); }};
};

HeldWork::HeldWork() = default;
HeldWork::~HeldWork() = default;

HeldWork::Lane& HeldWork::lane_for(unsigned long long stream) {
  auto lane = std::ranges::find(lanes_, stream, &Lane::last_stream);
  if (lane == lanes_.end()) lane = std::ranges::find_if(lanes_, &Lane::is_idle);
  if (lane != lanes_.end()) return **lane;
  if (lanes_.size() == max_lanes) return *lanes_[stream % max_lanes];
  return *lanes_.emplace_back(std::make_unique<Lane>());
}

void HeldWork::defer(unsigned long long stream, Frontier& work, Step step) {
  Lane& lane = lane_for(stream);
  lane.last_stream = stream;
  const Fence fence = lane.push(work, std::move(step));
  work.clear();
  work.add(fence);
}

void HeldWork::call(unsigned long long stream, Frontier& work, std::function<void()> callback) {
  defer(stream, work, [this, callback = std::move(callback)](Frontier& earlier) {
    earlier.wait();
    earlier.clear();
    const std::lock_guard lock(callback_mutex_);
    callback();
  });
}

Frontier HeldWork::everything() const {
  Frontier all;
  for (const auto& lane : lanes_) all.add(lane->mark());
  return all;
}

void HeldWork::wait_until_submitted(const Frontier& work) {
  for (const Fence fence : work)
    if (auto* const lane = dynamic_cast<Lane*>(fence.queue)) lane->work_of(fence.ticket, true);
}

bool HeldWork::resolve(Frontier& work) {
  const auto is_of_lane = [](Fence fence) { return dynamic_cast<Lane*>(fence.queue) != nullptr; };
  if (std::ranges::none_of(work, is_of_lane)) return true;
  Frontier resolved;
  bool is_complete = true;
  for (const Fence fence : work) {
    auto* const lane = dynamic_cast<Lane*>(fence.queue);
    const std::optional<Frontier> submitted =
        lane ? lane->work_of(fence.ticket, false) : std::nullopt;
    submitted ? resolved.add(*submitted) : void(resolved.add(fence));
    is_complete &= submitted || !lane;
  }
  work = std::move(resolved);
  return is_complete;
}

void HeldWork::drop_unsubmitted(Frontier& work) {
  if (resolve(work)) return;
  for (const Fence fence : std::exchange(work, {}))
    if (!dynamic_cast<Lane*>(fence.queue)) work.add(fence);
}

} // namespace mekong
