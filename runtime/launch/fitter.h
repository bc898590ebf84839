// Makes a launch fit into its devices' memory: as it is, after evictions, or in waves.
#pragma once

#include "runtime/execute/pager.h"
#include "runtime/launch/graph_cache.h"
#include "runtime/lower/waves.h"

namespace mekong {

class Fitter {
public:
  Fitter(Executor& executor, Pager& pager, ValueReader& values)
      : executor_(executor), pager_(pager), values_(values) {}

  /// Backs its memory. False if that takes evictions.
  bool prepare(const Footprints& footprints, LoweredLaunch& lowered);
  /// For a choice that could not be prepared: the launches that fit, in the order to run them in.
  /// Throws cudaErrorMemoryAllocation, with `name` and the sizes, if there are none. `obstacle`
  /// says why it cannot be cut, if it cannot.
  std::vector<Wave> waves(Footprints& footprints, const Choice& choice, const std::string& name,
                          const std::string& obstacle);
  /// Makes room for a wave, and plans it. `follows_wave` is for all but the first of a launch.
  Plan admit(const Footprints& footprints, const Wave& wave, bool follows_wave);

private:
  Executor& executor_;
  Pager& pager_;
  ValueReader& values_;
  bool goes_backwards_ = false;
};

} // namespace mekong
