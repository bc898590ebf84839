#include "runtime/launch/look_ahead.h"

#include "runtime/lower/launch_planner.h"
#include "runtime/policy/even_policy.h"
#include "runtime/policy/tuning.h"

#include <algorithm>
#include <utility>

namespace mekong {
namespace {

/// Whether it is worth laying out well, and no device holds any of it yet.
bool awaits_layout(const SharedAllocation& allocation) {
  return allocation && allocation->tracker &&
         allocation->bounds.payload.size() >= tuning.min_spread_bytes &&
         std::ranges::all_of(allocation->tracker->holdings(),
                             [](const auto& held) { return held.first == Place::host; });
}

bool lays_out_data(const KernelModel& model, const LaunchRequest& request,
                   const AddressSpace& memory) {
  return std::ranges::any_of(
      std::span(model.buffers, model.buffer_count), [&](const Buffer& buffer) {
        return buffer.is_argument() && awaits_layout(memory.find(request.pointer(buffer)));
      });
}

} // namespace

LookAhead::LookAhead(const Settings& settings, AddressSpace& memory, const Textures& textures,
                     Executor& executor, Pager& pager, Launcher& launcher)
    : is_on_(settings.split == SplitMode::always && !settings.no_patterns &&
             executor.topology().devices.size() > 1),
      memory_(memory), textures_(textures), executor_(executor), pager_(pager),
      launcher_(launcher) {}

SharedTracker LookAhead::state_of(const SharedAllocation& allocation) const {
  const auto found = states_.find(allocation);
  return found == states_.end() ? allocation->tracker : found->second;
}

bool LookAhead::try_hold(const LoadedKernel& kernel, const LaunchRequest& request,
                         Frontier& stream) {
  if (!is_on_ || kernel.placement != Placement::split || kernel.prints || kernel.loads_pointers ||
      held_.size() == tuning.look_ahead_launches ||
      2 * memory_.device_bytes_in_use() > memory_.arena().smallest_limit() ||
      (!holds_any() && !lays_out_data(*kernel.model, request, memory_)))
    return false;
  BoundMemory bound = bind_memory(kernel, request, memory_, textures_, nullptr);
  if (!bound.obstacle.empty() || !bound.host_allocations.empty() || !bound.textures.empty())
    return false;
  const Eligibility eligible = eligibility_of(kernel, request, bound.launch, executor_);
  if (!eligible.obstacle.empty()) return false;

  // Values may be among the results of the launches that are held.
  bool needs_values = false;
  bound.launch.values = [&](unsigned, const Integers&) -> std::optional<ValueRange> {
    needs_values = true;
    return std::nullopt;
  };
  Footprints footprints(std::move(bound), memory_);
  footprints.set_arguments(request.arguments);
  footprints.set_lack_of_peers(eligible.lack_of_peers);
  const std::span<const SharedAllocation> allocations = footprints.allocations();
  std::vector<SharedTracker> before;
  for (const SharedAllocation& allocation : allocations) before.push_back(state_of(allocation));
  const auto division_of = [&](const Cut& cut) -> const Division& {
    return footprints.division(cut);
  };
  const Choice choice = choose_evenly(
      {footprints.bound(), eligible.devices, before, division_of, eligible.can_merge});
  if (needs_values || choice.division->stray_access ||
      launcher_.trials().are_due(kernel, request, footprints, choice))
    return false;
  const Plan plan = plan_launch(*choice.division, choice.devices, before);
  if (!pager_.try_prepare(plan, allocations)) return false;

  for (std::size_t i = 0; i < allocations.size(); ++i) states_[allocations[i]] = plan.after[i];
  stream_ = &stream;
  held_.push_back({std::make_unique<const KernelCall>(request, kernel.traits.parameter_sizes),
                   {allocations.begin(), allocations.end()},
                   choice.devices,
                   *choice.division});
  return true;
}

void LookAhead::release() {
  const std::vector<Held> held = std::exchange(held_, {});
  const auto states = std::exchange(states_, {});
  // The launch with the fewest blocks has the least choice of borders, so its layout counts.
  std::vector<const Held*> coarsest_first;
  for (const Held& launch : held)
    if (launch.devices.size() == executor_.topology().devices.size())
      coarsest_first.push_back(&launch);
  std::ranges::sort(coarsest_first, {}, [](const Held* launch) {
    return std::pair(block_count(whole_grid(launch->call->request.grid)), launch);
  });
  for (const Held* launch : coarsest_first)
    for (std::size_t i = 0; i < launch->allocations.size(); ++i) {
      Usage& usage = launch->allocations[i]->usage;
      if (usage.intended || !awaits_layout(launch->allocations[i])) continue;
      Tracker layout;
      for (std::size_t part = 0; part < launch->devices.size(); ++part) {
        const Use& use = launch->division.parts[part].uses[i];
        layout.record_copy(launch->devices[part], use.needs | use.writes);
      }
      usage.intended = std::make_shared<const Tracker>(std::move(layout));
    }

  const auto forget_intentions = [&] {
    for (const auto& [allocation, state] : states) allocation->usage.intended = nullptr;
  };
  try {
    for (const Held& launch : held) launcher_.launch(launch.call->request, *stream_);
  } catch (...) {
    forget_intentions();
    throw;
  }
  forget_intentions();
}

} // namespace mekong
