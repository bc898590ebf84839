// A program could queue all of its launches before the first has been timed. So each of a kernel's
// first ones is awaited before the next but one is planned, which leaves the devices work to do.
#pragma once

#include "runtime/devices/queue.h"
#include "runtime/scheduling/habit.h"
#include "runtime/scheduling/meter.h"

namespace mekong {

class EarlyLaunches {
public:
  EarlyLaunches(const Machine& machine, Meter& meter) : machine_(machine), meter_(meter) {}

  /// The habit's latest launch is expected to take `seconds`, and `end` covers it.
  void add(const Habit& habit, const Frontier& end, double seconds);
  /// Before the habit's next launch is planned. Returns how long it has waited.
  Instant::duration await(const Habit& habit);

private:
  struct Launch {
    Frontier end;
    double seconds;
  };

  const Machine& machine_;
  Meter& meter_;
  /// By their numbers, for the habits whose times are worth waiting for.
  std::map<const Habit*, std::map<std::uint64_t, Launch>> launches_;
};

} // namespace mekong
