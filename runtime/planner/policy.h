// What a policy sees and what it chooses, and the two that need no costs. A policy only chooses:
// plan_launch does the rest.
#pragma once

#include "runtime/planner/cut.h"
#include "runtime/planner/plan.h"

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
};

struct Choice {
  const Division* division = nullptr; ///< Never one with an obstacle.
  std::vector<Place> devices;         ///< One for each part.
  std::string reason;                 ///< Why the launch runs whole, or empty if it is split.
  Cut cut{};
  bool hides_halos = true; ///< Whether that is worth further launches, where it is possible.
};

/// Why a division cannot be used on these devices, or nothing.
std::string objection_to(const Division& division, const Situation& situation);

/// Equal ranges over all devices, along the axis that moves least.
Choice choose_evenly(const Situation& situation);

/// Runs it whole, on the device to which the least must move.
Choice choose_whole(const Situation& situation, std::string reason);

} // namespace mekong
