// Chooses the layouts of all launches of a cycle together. A cut that is best for one launch may
// leave the data where the others cannot use it, so only the time of a whole lap counts.
#pragma once

#include "runtime/policy/cycle.h"

namespace mekong {

struct Layouts {
  std::vector<Assignment> assignments; ///< One for each of the cycle's launches.
  double lap_seconds = 0;
};

/// A program is expected to go on for as long again as it has run.
struct Outlook {
  double laps = 0;           ///< That have been seen.
  double seconds = 0;        ///< Of all work so far on one device, that without plans included.
  double lost_seconds = 0;   ///< For which the devices have already waited for plans and searches.
  bool is_cautious = false;  ///< Its data has not been spread on trust.
  double queued_seconds = 0; ///< For so long the devices would not notice that the host plans.
};

struct CycleChoice {
  Layouts present, best;
  /// What each lap gains with the best layouts, and what changing to them costs once.
  double gain = 0, moving_seconds = 0, planning_seconds = 0;
  double lap_seconds_at_home = 0;

  bool has_better_layouts() const { return best.assignments != present.assignments; }
  bool pays_to_change(const Outlook& outlook) const;
};

/// The machine's devices are alike, and `live_bytes` fit into half of their memory. `clock` tells
/// the seconds that the search has taken.
CycleChoice choose_for_cycle(const MachineModel& machine, const Cycle& cycle, Offset live_bytes,
                             const std::function<double()>& clock);

} // namespace mekong
