// The times at which a stream reaches its stamps, from timing events, so that it never pauses.
#pragma once

#include "runtime/devices/gpu/handles.h"

#include <deque>
#include <optional>

namespace mekong::gpu {

/// The driver only tells the time between two events. What ties them to the host's clock is that
/// none happens before it is recorded, and that one in an idle stream happens right after.
class Stopwatch {
public:
  using Note = std::function<void(Instant)>;

  Stopwatch(const Machine& machine, const Stream& stream) : machine_(machine), stream_(stream) {}

  /// `ticket` is that of the stream's next fence. Its context is current. Throws the driver's
  /// error.
  void record(std::uint64_t ticket, Note note);
  /// Calls the notes before a fence that has been reached, or drops those that the driver fails
  /// on. Any thread may call it.
  void deliver_up_to(std::uint64_t ticket);

private:
  struct Reading {
    std::unique_ptr<Event> event;
    Instant time; ///< When it was recorded and, once it has been read, when it happened.
    std::uint64_t ticket = 0;
    Note note; ///< Empty for an anchor, which is in the idle stream.
  };

  static constexpr std::uint64_t no_ticket = ~std::uint64_t{0};

  void record_in(CUstream stream, std::uint64_t ticket, Note note);
  Instant time_of(const Reading& reading);

  const Machine& machine_;
  const Stream& stream_;
  std::mutex mutex_;
  std::deque<Reading> pending_;
  std::atomic<std::uint64_t> first_ticket_ = no_ticket; ///< Among `pending_`.
  std::optional<Reading> previous_;
  std::vector<std::unique_ptr<Event>> spare_;
  Instant anchor_recorded_, anchor_read_, noted_;
};

} // namespace mekong::gpu
