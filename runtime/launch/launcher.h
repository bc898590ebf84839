// Takes a launch, or other work for the home device, from the program's call to the devices'
// queues.
#pragma once

#include "runtime/execute/prefetcher.h"
#include "runtime/launch/cycle_finder.h"
#include "runtime/launch/device_arguments.h"
#include "runtime/launch/fitter.h"
#include "runtime/launch/planner.h"
#include "runtime/launch/pointer_cache.h"
#include "runtime/launch/trials.h"

namespace mekong {

class Launcher {
public:
  using AllocationMap = std::map<Address, SharedAllocation>;

  Launcher(const Settings& settings, Program& program, AddressSpace& memory, Textures& textures,
           Executor& executor, Scheduler& scheduler, Pager& pager, CycleFinder& cycles,
           Prefetcher& prefetcher, const FaultLatch& faults)
      : settings_(settings), program_(program), memory_(memory), textures_(textures),
        executor_(executor), scheduler_(scheduler), pager_(pager), cycles_(cycles),
        prefetcher_(prefetcher), faults_(faults), report_(executor.report()),
        values_(executor, report_),
        cache_(cycles.is_on() ? CycleFinder::max_steps : 0, settings.no_patterns) {}

  /// The request is valid. A launch that does not fit throws, and changes nothing. Returns whether
  /// it has brought all memory home, to run there.
  bool launch(const LaunchRequest& request, Frontier& stream);
  /// Gathers every allocation, and calls `submit` where a launch on the home device would go.
  /// With `only`, the others stay where they are.
  void run_at_home(const char* name, Frontier& stream, const std::function<void()>& submit,
                   const AllocationMap* only = nullptr);
  /// Tells the report and the simulator about a launch that runs whole, without a plan.
  void describe_whole(const LoadedKernel& kernel, const LaunchRequest& request);
  /// No launch will be planned for some time.
  void stop_searching() { cycles_.stop_searching(); }
  const Trials& trials() const { return trials_; }

private:
  /// An operation with its plan.
  struct Planned {
    CachedLaunch& launch;
    LoweredLaunch& lowered;
    const std::string& reason;           ///< Why it runs whole.
    bool at_home = false;                ///< Its pointers stay as they are.
    const AllocationMap* only = nullptr; ///< At home, the allocations that it can reach, if known.
    /// The footprints of a launch that runs at home. A simulator prices it by them, as on one GPU.
    Footprints* own = nullptr;
  };
  /// What it does there: a kernel, or else whatever `submit` puts into the home device's queue.
  struct Work {
    const std::string& name;
    const LoadedKernel* kernel = nullptr;
    const LaunchRequest* request = nullptr;
    const std::function<void()>* submit = nullptr;
  };

  /// Without a `stream`, the entry serves only to describe the launch.
  const std::shared_ptr<CachedLaunch>&
  entry_for(const LoadedKernel& kernel, const LaunchRequest& request, const Frontier* stream);
  Planned plan(const LoadedKernel& kernel, const LaunchRequest& request, const Frontier& stream);
  /// Plans the launch again after a trial. Null if none is due, or if it fails.
  LoweredLaunch* plan_after_trial(const LoadedKernel& kernel, const LaunchRequest& request,
                                  const Footprints& footprints, const Choice& untried);
  /// Brings home what is scattered, or `only` these allocations.
  Planned plan_at_home(const std::string& reason, const AllocationMap* only = nullptr);
  /// Gives these devices texture objects of their own. False if one has no room to map the memory.
  bool provide_textures(const Footprints& footprints, std::span<const Place> devices);
  /// Those that a twin has written through surfaces.
  void outdate_arrays(const Footprints& footprints);
  static void refresh_arrays(const Footprints& footprints, const Division& division,
                             const SubLaunch& part);

  void execute(const Work& work, const Planned& planned, Frontier& stream);
  void run_in_waves(const Work& work, const Planned& planned, std::span<const Wave> waves,
                    Frontier& stream);
  /// Its arguments last until a sub-launch is submitted.
  std::optional<Recurrence> recurrence_of(const Work& work);
  /// Submits a prepared plan, which is the cached one or a wave of it.
  void run(const Work& work, const Planned& planned, const Plan& plan, const Division& division,
           Frontier& stream, const Hints& hints, bool is_timed);
  void submit(const Work& work, const Footprints& footprints, const Division& division,
              const SubLaunch& part, Queue& queue);

  const Settings& settings_;
  Program& program_;
  AddressSpace& memory_;
  Textures& textures_;
  Executor& executor_;
  Scheduler& scheduler_;
  Pager& pager_;
  CycleFinder& cycles_;
  Prefetcher& prefetcher_;
  const FaultLatch& faults_;
  Report& report_;
  ValueReader values_;
  PointerCache pointers_{memory_, values_};
  Planner planner_{executor_, values_, scheduler_,
                   pager_,    memory_, settings_.memory_cap.has_value()};
  Fitter fitter_{executor_, pager_, values_};
  Trials trials_{executor_, values_, scheduler_, pager_, memory_, faults_};

  /// By the bytes of the kernel's address, its grid and block, the arguments that matter, and
  /// the pointers that it loads.
  GraphCache cache_;
  std::uint64_t program_generation_ = 0;
  std::optional<CachedLaunch> at_home_; ///< The latest operation that had no footprints.
  std::optional<CachedLaunch> tried_;   ///< The latest launch whose footprints a trial found.

  // Kept between launches only so that a repeated one allocates nothing.
  std::string key_;
  std::vector<const void*> arguments_;
  DeviceArguments device_arguments_;
};

} // namespace mekong
