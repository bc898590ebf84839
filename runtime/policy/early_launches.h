// A program could queue all of its launches before the first has been timed. So each of a kernel's
// first ones is awaited before the next but one is planned, which leaves the devices work to do.
#pragma once

#include "runtime/devices/simulator.h"
#include "runtime/policy/kernel_profile.h"
#include "runtime/policy/meter.h"

namespace mekong {

class EarlyLaunches {
public:
  EarlyLaunches(const MachineModel& machine, Meter& meter, const Simulator* simulator)
      : machine_(machine), meter_(meter), simulator_(simulator) {}

  /// Whether the profile's latest launch, which is expected to take `seconds`, will be awaited.
  bool wants(const KernelProfile& profile, double seconds) const;
  /// `end` covers that launch.
  void add(const KernelProfile& profile, const Frontier& end, double seconds);
  /// Before the profile's next launch is planned. With `may_retry` it may throw `WorkNeeded`, once
  /// for each launch. Returns how long it has taken.
  Instant::duration await(const KernelProfile& profile, bool may_retry);

private:
  struct Launch {
    Frontier end;
    double seconds;
    bool was_awaited = false;
  };

  const MachineModel& machine_;
  Meter& meter_;
  const Simulator* simulator_;
  /// By their numbers, for the profiles whose times are worth waiting for.
  std::map<const KernelProfile*, std::map<std::uint64_t, Launch>> launches_;
};

} // namespace mekong
