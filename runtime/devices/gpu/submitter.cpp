#include "runtime/devices/gpu/submitter.h"

#include <algorithm>

namespace mekong::gpu {

Submitter::~Submitter() {
  if (!thread_.joinable()) return;
  is_stopping_ = true;
  wake();
  thread_.join();
}

/// True for the one caller that ends it.
bool Submitter::end_sleep() {
  if (!is_asleep_ || !is_asleep_.exchange(false)) return false;
  if (awake_) ++*awake_;
  return true;
}

void Submitter::wake() {
  if (!end_sleep()) return;
  std::call_once(started_, [this] { thread_ = std::thread([this] { serve(); }); });
  is_asleep_.notify_one();
}

bool Submitter::advance_lanes(bool is_impatient) {
  bool advanced = false;
  for (Lane& lane : lanes_) advanced |= lane.advance(is_impatient);
  return advanced;
}

void Submitter::serve() {
  driver().cuCtxSetCurrent.attempt(gpu_.context());
  while (!is_stopping_) {
    while (advance_lanes(false)) {
    }
    bool has_work = false;
    for (const Instant start = Instant::clock::now();
         !has_work && !is_stopping_ && Instant::clock::now() - start < spin_time_;) {
      std::this_thread::yield();
      has_work = advance_lanes(false);
    }
    if (has_work || advance_lanes(true)) continue;

    if (awake_) --*awake_;
    is_asleep_ = true;
    // Whoever came just before that saw no need to wake it.
    if (is_stopping_ || std::ranges::any_of(lanes_, &Lane::needs_attention)) end_sleep();
    is_asleep_.wait(true);
  }
  if (awake_) --*awake_;
}

} // namespace mekong::gpu
