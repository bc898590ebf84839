// Takes a launch from the program's call to the devices' queues.
#pragma once

#include "runtime/engine/case_cache.h"
#include "runtime/engine/cycle_finder.h"
#include "runtime/engine/device_arguments.h"
#include "runtime/engine/executor.h"
#include "runtime/engine/pointer_cache.h"
#include "runtime/engine/prefetcher.h"

namespace mekong {

class Launcher {
public:
  Launcher(const Settings& settings, Program& program, AddressSpace& memory, Textures& textures,
           Executor& executor, Scheduler& scheduler, Pager& pager, CycleFinder& cycles,
           Prefetcher& prefetcher)
      : settings_(settings), program_(program), memory_(memory), textures_(textures),
        executor_(executor), scheduler_(scheduler), pager_(pager), cycles_(cycles),
        prefetcher_(prefetcher), report_(executor.report()), values_(executor, report_),
        cases_(cycles.is_on() ? CycleFinder::max_steps : 0) {}

  /// The request is valid. A launch that does not fit throws, and changes nothing.
  void launch(const LaunchRequest& request, Frontier& stream);
  /// Tells the report and the prediction about a launch that runs whole, without a plan.
  void describe_whole(const LoadedKernel& kernel, const LaunchRequest& request);
  /// Gathers every allocation, and calls `submit` where a launch on the home device would go.
  /// With `only`, the others stay where they are.
  void run_at_home(const char* name, Frontier& stream, const std::function<void()>& submit,
                   const std::map<Address, SharedAllocation>* only = nullptr);

private:
  struct Planned {
    LaunchCase& launch_case;
    CachedPlan& cached;
    const std::string& reason; ///< Why it runs whole.
    bool at_home;              ///< Its pointers stay as they are.
  };

  /// Without a `stream`, the case serves only to describe the launch.
  const std::shared_ptr<LaunchCase>& case_for(const LoadedKernel& kernel,
                                              const LaunchRequest& request, const Frontier* stream);
  Planned plan(const LoadedKernel& kernel, const LaunchRequest& request, const Frontier& stream);
  /// Gives these devices texture objects of their own. False if one has no room to map the memory.
  bool provide_textures(const LaunchCase& launch_case, std::span<const Place> devices);
  /// Brings home what is scattered.
  Planned plan_at_home(const std::string& reason);
  /// The work of `plan_at_home` has been submitted.
  void note_gathered();
  PlanningContext context() { return {settings_, executor_, values_, scheduler_, memory_, pager_}; }
  /// Its arguments last until a sub-launch is submitted.
  Recurrence recurrence_of(const LoadedKernel& kernel, const LaunchRequest& request,
                           CachedPlan& cached, bool is_timed);
  /// Submits a prepared plan, which is the cached one or a wave of it.
  void run(const LoadedKernel& kernel, const LaunchRequest& request, const Planned& planned,
           const Plan& plan, const Division& division, Frontier& stream, const Hints& hints,
           bool is_timed);
  void submit(const LoadedKernel& kernel, const LaunchRequest& request, const Planned& planned,
              const Division& division, const SubLaunch& part, Queue& queue);

  const Settings& settings_;
  Program& program_;
  AddressSpace& memory_;
  Textures& textures_;
  Executor& executor_;
  Scheduler& scheduler_;
  Pager& pager_;
  CycleFinder& cycles_;
  Prefetcher& prefetcher_;
  Report& report_;
  ValueReader values_;
  PointerCache pointers_{memory_, values_};

  /// By the bytes of the kernel's address, its grid and block, the arguments that matter, and
  /// the pointers that it loads.
  CaseCache cases_;
  std::uint64_t program_generation_ = 0;
  std::optional<LaunchCase> home_case_;
  bool waves_go_backwards_ = false;

  // Kept between launches only so that a repeated one allocates nothing.
  std::string key_;
  std::vector<const void*> arguments_;
  DeviceArguments device_arguments_;
};

} // namespace mekong
