// Checks that spreading a cycle has paid. The model that chose its layouts can be wrong about the
// machine, so stretches of several laps are timed, and set against what one device would take.
#pragma once

#include "runtime/devices/simulator.h"
#include "runtime/policy/payoff.h"

#include <deque>

namespace mekong {

class LapMeter {
public:
  /// `home` is the first device's compute queue, which every lap passes through. `waits` counts how
  /// often the program has waited for the devices.
  LapMeter(const MachineModel& machine, Payoff& payoff, Queue& home, Simulator* simulator,
           const std::atomic<std::uint64_t>& waits)
      : machine_(machine), payoff_(payoff), home_(home), simulator_(simulator), waits_(waits) {}

  /// A search has chosen layouts for a cycle of so many steps. Its own time does not count.
  void start(std::size_t steps);
  /// Some launches will never repeat, so there may never be a cycle to wait for.
  void note_drift();
  void stop();

  // The steps, each before it is submitted.

  /// For a launch that takes `seconds` when it runs whole.
  void note_launch(double seconds);
  /// For a copy or a fill.
  void note_copy(Offset bytes, bool involves_host);
  /// Work whose time on one device is not known, or a cost that will not recur. Nothing is
  /// concluded from its stretch.
  void void_stretch() { stretch_.is_void = true; }

  bool is_on() const { return lap_steps_ > 0; }
  /// The program has spent this long in the runtime, to submit a launch or to wait for the devices.
  /// The rest is its own time. Any thread may call this.
  void note_time_inside(Instant::duration time) { inside_ += time.count(); }

private:
  struct Stretch {
    std::size_t steps = 0;
    double seconds_at_home = 0;
    bool is_void = false;
  };
  /// The end of a stretch.
  struct Reading {
    Stretch stretch;
    double own_seconds = 0; ///< That the program has spent outside of the runtime, in all.
    std::shared_ptr<std::atomic<double>> reached; ///< Negative until the home device gets there.
  };

  void note_step(double seconds_at_home);
  void end_stretch();
  void judge(const Reading& start, const Reading& end);

  const MachineModel& machine_;
  Payoff& payoff_;
  Queue& home_;
  Simulator* simulator_;
  const std::atomic<std::uint64_t>& waits_;
  std::uint64_t counted_waits_ = 0;
  std::size_t lap_steps_ = 0; ///< It is 0 while nothing is timed.
  double growth_ = 1;         ///< Over the shortest stretch.
  Stretch stretch_;
  std::deque<Reading> readings_;
  std::atomic<Instant::rep> inside_ = 0;
};

} // namespace mekong
