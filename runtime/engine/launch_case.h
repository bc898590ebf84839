// One kernel with one grid and one set of arguments: what they point into, their footprints, and
// the plans made for them so far. Iterative programs repeat a few of these.
#pragma once

#include "runtime/engine/binder.h"
#include "runtime/engine/pager.h"
#include "runtime/engine/program.h"
#include "runtime/engine/value_reader.h"
#include "runtime/planner/waves.h"
#include "runtime/scheduling/scheduler.h"

#include <list>

namespace mekong {

struct CachedPlan {
  std::vector<SharedTracker> before;
  Plan plan;
  Choice choice;
  Decision decision;
  /// Its memory is backed for as long as the arena has had this many evictions.
  std::optional<std::uint64_t> prepared_at{};
  std::uint64_t noted_at = 0; ///< For `Pager::wants_note`.
  // These two are the executor's.
  std::shared_ptr<const graph::Graph> graph{};
  std::shared_ptr<Repetition> repetition{};
};

/// What planning consults, beyond the launch itself.
struct PlanningContext {
  const Settings& settings;
  const Executor& executor;
  ValueReader& values;
  Scheduler& scheduler;
  const AddressSpace& memory;
  const Pager& pager;
};

class LaunchCase {
public:
  LaunchCase(BoundMemory bound, const AddressSpace& memory);

  /// Whether its pointers still mean what they did.
  bool is_current(const AddressSpace& memory) const;
  /// Null if the footprints do not describe this launch: `home_reason` then says why.
  CachedPlan* plan(const LoadedKernel& kernel, const LaunchRequest& request,
                   const PlanningContext& context);
  CachedPlan& plan_at_home(const Scheduler& scheduler);
  /// The footprint of the whole grid. It asks for no values, whose changes nobody may be noting.
  const Division& whole(const LaunchRequest& request);
  /// Backs its memory. False if that takes evictions.
  bool prepare(CachedPlan& cached, Pager& pager);
  /// For a plan that could not be prepared: the launches that fit, one after another. Throws
  /// cudaErrorMemoryAllocation, with `name` and the sizes, if there are none.
  std::vector<Wave> waves(const Choice& choice, const std::string& name,
                          const std::string& obstacle, const PlanningContext& context);
  /// Makes room for a wave, and plans it. `follows_wave` is for all but the first of a launch.
  Plan admit(const Wave& wave, Pager& pager, Executor& executor, bool follows_wave = false) const;

  /// What `CycleFinder` knows about it.
  struct History {
    std::uint64_t last_step = 0, runs = 0;
    std::uint64_t pinned_version = 0; ///< Of its kernel's measurements.
  } history;
  /// Keeps the arguments, so that it can be cut in new ways between launches.
  void keep_arguments(const LoadedKernel& kernel, const LaunchRequest& request);
  /// With the latest choice, and no arrays. Nothing if its footprints no longer hold.
  std::optional<Cycle::Launch> as_part_of_cycle();
  /// From now on, the scheduler is not asked.
  void pin(const std::optional<Assignment>& assignment);
  bool is_pinned() const { return pinned_.has_value(); }

  const std::string& home_reason() const { return home_reason_; }
  std::span<const SharedAllocation> allocations() const { return allocations_; }
  std::span<const Binding> bindings() const { return launch_.bindings; }
  std::span<Usage* const> usage() const { return usage_; }
  /// Its arguments are those of the latest launch.
  const BoundLaunch& bound() const { return launch_; }
  const KernelModel* model() const { return launch_.model; }
  std::span<const SharedAllocation> host_allocations() const { return host_allocations_; }
  /// For each of the model's buffers, or for none.
  std::span<const std::shared_ptr<LiveTexture>> textures() const { return textures_; }
  bool uses_host_memory() const { return !host_allocations_.empty(); }
  /// A measure of the memory that it has ever taken.
  std::size_t weight() const { return weight_; }

private:
  const Division& division(const Cut& cut, bool blindly);
  ValueSource values_from(ValueReader& reader, bool insists = false);
  bool wants_values(const KernelProfile* profile, double work,
                    const PlanningContext& context) const;
  CachedPlan* plan_anew(const LoadedKernel& kernel, const LaunchRequest& request,
                        KernelProfile* profile, CachedPlan* due, const PlanningContext& context);
  void keep_able(std::vector<Place>& devices, const LoadedKernel& kernel,
                 const PlanningContext& context);
  void forget_plans();
  bool readings_hold(ValueReader& values);
  CachedPlan* find_plan();
  std::vector<SharedTracker> trackers() const;
  CachedPlan& add_plan(CachedPlan cached, const Scheduler& scheduler);

  BoundLaunch launch_;
  std::vector<SharedAllocation> allocations_, host_allocations_;
  std::vector<std::shared_ptr<LiveTexture>> textures_;
  std::vector<Usage*> usage_; ///< Of `allocations_`.
  /// Set if any new allocation would change its meaning.
  std::optional<std::uint64_t> memory_generation_;
  std::string home_reason_;
  std::map<Cut, Division> divisions_;
  /// Of the allocations' known values, when the divisions' readings last held. Empty if a division
  /// has not been checked since, or was refused an answer that it may yet get.
  std::vector<std::uint64_t> versions_;
  std::list<CachedPlan> plans_; ///< The most recently used first.
  std::size_t weight_ = 0;

  std::optional<Division> whole_;
  std::unique_ptr<const KernelCall> kept_call_;
  std::vector<Place> able_devices_; ///< As of the latest choice, like `can_split_`.
  bool can_split_ = false;
  std::optional<Assignment> pinned_;
};

/// Why this launch cannot be cut into parts, or nothing.
std::string obstacle_to_cutting(const LoadedKernel& kernel, const LaunchRequest& request);

} // namespace mekong
