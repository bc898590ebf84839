// Finds the footprints that no analysis can bound, such as those behind a search, by running the
// launch once beforehand. That is slow, so it is done only where it may save much memory.
#pragma once

#include "runtime/execute/pager.h"
#include "runtime/launch/graph_cache.h"
#include "runtime/operations/trial_footprints.h"

namespace mekong {

class Trials {
public:
  Trials(Executor& executor, ValueReader& values, const Scheduler& scheduler, const Pager& pager,
         const AddressSpace& memory, const FaultLatch& faults)
      : executor_(executor), values_(values), scheduler_(scheduler), pager_(pager), memory_(memory),
        faults_(faults) {}

  /// Whether a launch deserves one, given what would be chosen without it.
  bool are_due(const LoadedKernel& kernel, const LaunchRequest& request,
               const Footprints& footprints, const Choice& choice) const;
  /// The result holds for this one launch. It is null if the trial fails, and the kernel then gets
  /// no other. Like a question about values, this may throw `WorkNeeded`.
  std::shared_ptr<const TrialFootprints> run(const LoadedKernel& kernel,
                                             const LaunchRequest& request,
                                             const Footprints& footprints, const Choice& choice);

private:
  bool can_run(const LoadedKernel& kernel, const LaunchRequest& request,
               const Footprints& footprints) const;
  void refresh_variable(const SharedAllocation& variable);

  Executor& executor_;
  ValueReader& values_;
  const Scheduler& scheduler_;
  const Pager& pager_;
  const AddressSpace& memory_;
  const FaultLatch& faults_;
};

} // namespace mekong
