// The tasks between one thread that submits them and one that runs them.
#pragma once

#include "runtime/devices/cpu/progress.h"

#include <utility>

namespace mekong::cpu {

/// A ring that grows when it is full. Slots are reused as they are, so that a steady stream of
/// tasks allocates nothing.
template <class Task>
class TaskRing {
public:
  TaskRing() { newest_->next = newest_; }
  TaskRing(const TaskRing&) = delete;
  TaskRing& operator=(const TaskRing&) = delete;
  ~TaskRing() {
    for (; slots_ > 0; --slots_) delete std::exchange(newest_, newest_->next);
  }

  /// The slot that `submit` will hand over. It still holds some earlier task.
  Task& vacant() {
    pace();
    // The runner finds its next task through the slot of its last, so that one is not free.
    const std::uint64_t occupied = backlog() + 1;
    if (slots_ == occupied) {
      newest_->next = new Slot{{}, newest_->next};
      ++slots_;
    } else if (slots_ > occupied + usual_backlog) {
      delete std::exchange(newest_->next, newest_->next->next);
      --slots_;
    }
    return newest_->next->task;
  }

  void submit() {
    newest_ = newest_->next;
    submitted_.advance();
  }

  /// Waits for the next task. The previous one must have been finished.
  Task& take() {
    submitted_.wait_for(finished_.value() + 1);
    taken_ = taken_->next;
    return taken_->task;
  }

  void finish() { finished_.advance(); }

  std::uint64_t submitted() const { return submitted_.value(); }
  Progress& finished() { return finished_; }

private:
  static constexpr std::uint64_t usual_backlog = 1024;
  static constexpr std::chrono::milliseconds patience{20};

  struct Slot {
    Task task;
    Slot* next = nullptr;
  };

  std::uint64_t backlog() const { return submitted_.value() - finished_.value(); }

  /// Keeps the submitter from running far ahead, but only while tasks are finishing: the oldest
  /// may be waiting for something that the submitter does later.
  void pace() {
    if (backlog() <= usual_backlog / 2) paced_backlog_ = usual_backlog;
    if (backlog() < paced_backlog_) return;
    const std::uint64_t target = finished_.value() + usual_backlog / 2;
    for (std::uint64_t seen = finished_.value(); !finished_.wait_for(target, patience);) {
      const std::uint64_t before = std::exchange(seen, finished_.value());
      if (seen != before) continue;
      paced_backlog_ *= 2;
      return;
    }
  }

  Slot* newest_ = new Slot;
  std::uint64_t slots_ = 1, paced_backlog_ = usual_backlog;
  alignas(64) Slot* taken_ = newest_;
  Progress submitted_, finished_;
};

} // namespace mekong::cpu
