// Finds the graph for a launch in the present state: from the cache, or by asking the policy for a
// choice and lowering that. It touches no device, other than through the values that it reads.
#pragma once

#include "runtime/execute/pager.h"
#include "runtime/launch/graph_cache.h"

namespace mekong {

class Planner {
public:
  Planner(const Executor& executor, ValueReader& values, Scheduler& scheduler, const Pager& pager,
          const AddressSpace& memory, bool has_memory_cap)
      : executor_(executor), values_(values), scheduler_(scheduler), pager_(pager), memory_(memory),
        has_memory_cap_(has_memory_cap) {}

  /// Null if the footprints do not describe this launch: `home_reason` then says why.
  LoweredLaunch* plan(CachedLaunch& launch, const LoadedKernel& kernel,
                      const LaunchRequest& request);
  /// For work on the home device that may use all of the launch's allocations.
  LoweredLaunch& plan_at_home(CachedLaunch& launch);

private:
  bool wants_values(const CachedLaunch& launch, const KernelProfile* profile, double work) const;
  LoweredLaunch* plan_anew(CachedLaunch& launch, const LoadedKernel& kernel,
                           const LaunchRequest& request, KernelProfile* profile,
                           LoweredLaunch* due);
  void keep_able(CachedLaunch& launch, const LoadedKernel& kernel) const;
  Plan plan_for(const Choice& choice, const Decision& decision, const Situation& situation,
                std::span<const SharedAllocation> allocations) const;
  LoweredLaunch& keep(CachedLaunch& launch, LoweredLaunch lowered) const;

  const Executor& executor_;
  ValueReader& values_;
  Scheduler& scheduler_;
  const Pager& pager_;
  const AddressSpace& memory_;
  bool has_memory_cap_;
};

} // namespace mekong
