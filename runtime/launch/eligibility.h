// Which devices may run a launch, and whether it may be cut. No cost plays a part in that.
#pragma once

#include "runtime/execute/executor.h"
#include "runtime/program/program.h"

namespace mekong {

struct Eligibility {
  /// Empty if it must run on the home device, with every allocation there.
  std::vector<Place> devices;
  std::string obstacle;           ///< Why it must run whole, if it must.
  std::string lack_of_peers{};    ///< See `BoundLaunch`.
  bool is_confined = false;       ///< Other ranks are left out, for the reason `confinement`.
  bool can_merge = true;          ///< Whether all of `devices` can.
  Dealing* dealing = nullptr;     ///< Set if a device may get several ranges of blocks.
  std::vector<Place> overlapping; ///< Those that can run an interior while its halos arrive.

  bool can_split() const { return obstacle.empty() && can_merge; }
};

inline constexpr const char* confinement =
    "it uses pinned or managed memory, which stays with rank 0";

Eligibility eligibility_of(const LoadedKernel& kernel, const LaunchRequest& request,
                           const BoundLaunch& launch, const Executor& executor);

/// Why this launch cannot be cut into parts that run one after another, or nothing.
std::string obstacle_to_waves(const LoadedKernel& kernel, const LaunchRequest& request);

} // namespace mekong
