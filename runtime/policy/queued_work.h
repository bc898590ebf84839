// For how long the devices can go on with what they have been given. Planning that the host does
// meanwhile costs the program nothing.
#pragma once

#include "runtime/devices/queue.h"

#include <algorithm>

namespace mekong {

/// `waits` is how often the program has waited for the devices, which is taken to empty them.
class QueuedWork {
public:
  void add(double seconds, Instant now, std::uint64_t waits) {
    seconds_ = seconds_left(now, waits) + seconds;
    since_ = now;
    waits_ = waits;
  }
  double seconds_left(Instant now, std::uint64_t waits) const {
    const double passed = std::chrono::duration<double>(now - since_).count();
    // A simulation has a clock for each thread.
    return waits == waits_ && passed >= 0 ? std::max(0.0, seconds_ - passed) : 0;
  }

private:
  double seconds_ = 0;
  Instant since_{};
  std::uint64_t waits_ = 0;
};

} // namespace mekong
