// Chooses the layouts of all launches of a cycle together. A cut that is best for one launch may
// leave the data where the others cannot use it, so only the time of a whole lap counts.
#pragma once

#include "runtime/policy/cycle.h"

namespace mekong {

struct CycleChoice {
  std::vector<Assignment> assignments; ///< One for each of the cycle's launches.
  double lap_seconds = 0;
  /// Faster layouts exist, but the laps to come would not yet pay for moving the data there.
  bool is_postponed = false;
};

/// A program is expected to go on for as long again as it has run.
struct Outlook {
  double laps = 0;    ///< That have been seen.
  double seconds = 0; ///< Of all launches so far on one device, those without plans included.
};

/// The machine's devices are alike, and `live_bytes` fit into half of their memory.
CycleChoice choose_for_cycle(const MachineModel& machine, const Cycle& cycle, Outlook outlook,
                             Offset live_bytes);

} // namespace mekong
