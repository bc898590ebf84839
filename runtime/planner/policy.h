// Decides how a launch is cut and where its parts run. It only chooses: plan_launch does the rest.
#pragma once

#include "runtime/planner/footprint.h"
#include "runtime/planner/plan.h"
#include "runtime/support/settings.h"

#include <functional>

namespace mekong {

/// Equal ranges of blocks along one axis. One part is the whole grid.
struct Cut {
  unsigned parts = 1, axis = 0;
  unsigned margin = 0; ///< If set, only the `interiors` of the ranges.
  auto operator<=>(const Cut&) const = default;
};

/// What a policy may look at.
struct Situation {
  const BoundLaunch& launch;
  std::span<const Place> devices; ///< Those that can run the kernel; never empty.
  Trackers trackers;
  /// Evaluates footprints, at most once for each cut.
  std::function<const Division&(Cut)> division;
  bool can_merge = true;                ///< Whether all of `devices` can.
  std::span<const Place> overlapping{}; ///< Those that can copy while they compute.
};

struct Choice {
  const Division* division = nullptr; ///< Never one with an obstacle.
  std::vector<Place> devices;         ///< One for each part.
  std::string reason;                 ///< Why the launch runs whole, or empty if it is split.
  Cut cut{};
};

/// For a launch that may be split.
Choice choose(SplitMode mode, const Situation& situation);

/// Runs it whole, on the device to which the least must move.
Choice choose_whole(const Situation& situation, std::string reason);

} // namespace mekong
