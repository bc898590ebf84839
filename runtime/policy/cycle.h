// The operations that a program repeats, as far as choosing their layouts needs to know them.
#pragma once

#include "runtime/policy/even_policy.h"
#include "runtime/policy/kernel_profile.h"

#include <variant>

namespace mekong {

/// How a launch is cut, or where it runs whole.
struct Assignment {
  Decomposition decomposition{};
  Place device = Place::home; ///< Only if the decomposition has one part.

  bool is_whole() const { return decomposition == Decomposition{}; }
  bool operator==(const Assignment&) const = default;
};

struct Cycle {
  struct Array {
    SharedTracker state; ///< As it is now.
    ByteRange bytes;
  };

  /// A distinct launch, which may be several of the steps.
  struct Launch {
    const BoundLaunch* bound;
    std::function<const Division&(const Cut&)> division;
    std::vector<Place> devices; ///< Those that may run it.
    bool can_split;
    Dealing* dealing;
    const KernelProfile* profile;
    Assignment present;
    std::vector<unsigned> arrays; ///< For each of its allocations.
  };

  struct Run {
    unsigned launch;
  };
  /// An end without an array is the host. A fill has no source, and moves nothing.
  struct Copy {
    std::optional<unsigned> source, target;
    BoxCopy box;
    bool is_fill = false;
  };
  /// Work that takes every array to the home device.
  struct Gather {};
  struct Step {
    std::variant<Run, Copy, Gather> operation;
    bool follows_wait; ///< The program has waited for the devices since the step before.
  };

  std::vector<Array> arrays;
  std::vector<Launch> launches;
  std::vector<Step> steps;
};

} // namespace mekong
