// The events behind one stream's fences. Ticket n is the n-th event that is recorded.
#pragma once

#include "runtime/devices/gpu/handles.h"

#include <condition_variable>
#include <deque>

namespace mekong::gpu {

/// One thread records at a time, and any may ask. Nothing here throws.
class Timeline {
public:
  Timeline(Machine& machine, const Stream& stream) : machine_(machine), stream_(stream) {}

  void record_next();
  std::uint64_t next_ticket() const { return recorded_ + 1; }
  bool is_recorded(std::uint64_t ticket) const { return ticket <= recorded_; }
  /// Blocks until the ticket is recorded. The event stays at or after it for as long as it is held,
  /// and is null if it was lost to a failure.
  std::shared_ptr<const Event> event_for(std::uint64_t ticket);

  std::uint64_t known_reached() const { return reached_; }
  bool is_known_reached(std::uint64_t ticket) const { return ticket <= reached_; }
  bool reached(std::uint64_t ticket);
  void wait(std::uint64_t ticket);

private:
  std::shared_ptr<const Event> take_event();

  Machine& machine_;
  const Stream& stream_;
  std::mutex mutex_;
  std::condition_variable advanced_;
  std::deque<std::shared_ptr<const Event>> events_; ///< Of the latest tickets, up to `recorded_`.
  std::atomic<std::uint64_t> recorded_ = 0, reached_ = 0;
  /// Only a wait flushes what kernels have printed, so it is not the same as being reached.
  std::atomic<std::uint64_t> waited_for_ = 0;
};

} // namespace mekong::gpu
