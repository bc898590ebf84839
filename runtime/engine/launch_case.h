// One kernel with one grid and one set of arguments: what they point into, their footprints, and
// the plans made for them so far. Iterative programs repeat a few of these.
#pragma once

#include "runtime/engine/launch_request.h"
#include "runtime/engine/program.h"
#include "runtime/engine/value_reader.h"
#include "runtime/planner/policy.h"

#include <list>

namespace mekong {

struct CachedPlan {
  std::vector<SharedTracker> before;
  Plan plan;
  std::string reason; ///< Why it runs whole, or empty.
  const Division* division = nullptr;
  bool prepared = false;
};

/// What planning consults, beyond the launch itself.
struct PlanningContext {
  const Settings& settings;
  const Executor& executor;
  ValueReader& values;
};

class LaunchCase {
public:
  /// Binds the model's buffers to allocations.
  LaunchCase(const LoadedKernel& kernel, const LaunchRequest& request, const AddressSpace& memory);
  /// Any launch on the home device, which may read and write every allocation.
  explicit LaunchCase(const AddressSpace& memory);

  /// Whether its pointers still mean what they did.
  bool is_current(const AddressSpace& memory) const;
  /// Null if the footprints do not describe this launch: `home_reason` then says why.
  CachedPlan* plan(const LoadedKernel& kernel, const LaunchRequest& request,
                   const PlanningContext& context);
  CachedPlan& plan_at_home();

  const std::string& home_reason() const { return home_reason_; }
  std::span<const SharedAllocation> allocations() const { return allocations_; }
  std::span<const Binding> bindings() const { return launch_.bindings; }
  const KernelModel* model() const { return launch_.model; }
  std::span<const SharedAllocation> host_allocations() const { return host_allocations_; }
  bool uses_host_memory() const { return !host_allocations_.empty(); }
  /// A measure of the memory that it has ever taken.
  std::size_t weight() const { return weight_; }

private:
  Binding bind(const SharedAllocation& allocation, Offset offset);
  const Division& division(Cut cut, bool blindly);
  bool readings_hold(ValueReader& values);
  CachedPlan* find_plan();
  std::vector<SharedTracker> trackers() const;
  CachedPlan& add_plan(Choice choice, Plan plan, std::vector<SharedTracker> before);

  BoundLaunch launch_;
  std::vector<SharedAllocation> allocations_, host_allocations_;
  /// Set if any new allocation would change its meaning.
  std::optional<std::uint64_t> memory_generation_;
  std::string home_reason_;
  std::map<Cut, Division> divisions_;
  /// Of the allocations' known values, when the divisions' readings last held. Empty if a division
  /// has not been checked since, or was refused an answer that it may yet get.
  std::vector<std::uint64_t> versions_;
  std::list<CachedPlan> plans_; ///< The most recently used first.
  std::size_t weight_ = 0;
};

} // namespace mekong
