// What a policy sees, and what it chooses. A policy only chooses: lowering does the rest.
#pragma once

#include "runtime/lower/plan.h"
#include "runtime/operations/cut.h"

#include <functional>

namespace mekong {

/// What a policy may look at.
struct Situation {
  const BoundLaunch& launch;
  std::span<const Place> devices; ///< Those that can run the kernel; never empty.
  Trackers trackers;
  /// Evaluates footprints, at most once for each cut.
  std::function<const Division&(const Cut&)> division;
  bool can_merge = true;                ///< Whether all of `devices` can.
  std::span<const Place> overlapping{}; ///< Those that can copy while they compute.
  /// For each allocation, the layout that cuts should agree with, unless that is `trackers`.
  Trackers layouts{};
  Dealing* dealing = nullptr;    ///< Set if a part may have several ranges of blocks.
  const Cut* previous = nullptr; ///< What was chosen for this launch last time, if anything.

  Trackers intended() const { return layouts.empty() ? trackers : layouts; }
};

struct Choice {
  const Division* division = nullptr; ///< Never one with an obstacle.
  std::vector<Place> devices;         ///< One for each part.
  std::string reason;                 ///< Why the launch runs whole, or empty if it is split.
  Cut cut{};
  bool hides_halos = true; ///< Whether that is worth further launches, where it is possible.
};

} // namespace mekong
