#include "runtime/devices/gpu/timeline.h"

#include <thread>

namespace mekong::gpu {
namespace {

/// One query finds out whether this many events can be used again.
constexpr std::uint64_t batch = 32;
constexpr std::chrono::milliseconds spin_time{1};

void raise_to(std::atomic<std::uint64_t>& counter, std::uint64_t value) {
  for (std::uint64_t seen = counter; seen < value && !counter.compare_exchange_weak(seen, value);) {
  }
}

} // namespace

std::shared_ptr<const Event> Timeline::take_event() {
  const std::uint64_t oldest = recorded_ + 1 - events_.size();
  if (events_.size() > batch && !is_known_reached(oldest + 1)) reached(oldest + batch);
  {
    const std::lock_guard lock(mutex_);
    // One reached event always remains, to stand for all tickets before it.
    if (is_known_reached(oldest + 1)) {
      std::shared_ptr<const Event> event = std::move(events_.front());
      events_.pop_front();
      if (event.use_count() == 1) return event;
    }
  }
  return std::make_shared<const Event>(stream_.gpu());
}

void Timeline::record_next() {
  std::shared_ptr<const Event> event;
  try {
    const Current current(stream_.gpu());
    event = take_event();
    driver().cuEventRecord(*event, stream_);
  } catch (const Error& error) {
    machine_.fail(stream_.gpu(), error);
    event = nullptr;
  }
  const std::lock_guard lock(mutex_);
  events_.push_back(std::move(event));
  ++recorded_;
  advanced_.notify_all();
}

std::shared_ptr<const Event> Timeline::event_for(std::uint64_t ticket) {
  std::unique_lock lock(mutex_);
  advanced_.wait(lock, [&] { return is_recorded(ticket); });
  const std::uint64_t later = recorded_ - ticket;
  return later < events_.size() ? events_[events_.size() - 1 - later] : events_.front();
}

bool Timeline::reached(std::uint64_t ticket) {
  if (is_known_reached(ticket)) return true;
  if (!is_recorded(ticket)) return false;
  const auto event = event_for(ticket);
  if (event && !machine_.query(stream_.gpu(), *event)) return false;
  raise_to(reached_, ticket);
  return true;
}

void Timeline::wait(std::uint64_t ticket) {
  if (ticket <= waited_for_) return;
  // The ticket may be in a lane. Waking from a sleep would add much to a short kernel's time.
  if (!is_recorded(ticket))
    for (const Instant start = Instant::clock::now();
         !is_recorded(ticket) && Instant::clock::now() - start < spin_time;)
      std::this_thread::yield();
  if (const auto event = event_for(ticket)) machine_.wait(stream_.gpu(), *event);
  raise_to(reached_, ticket);
  raise_to(waited_for_, ticket);
}

} // namespace mekong::gpu
