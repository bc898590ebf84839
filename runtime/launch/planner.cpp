#include "runtime/launch/planner.h"

#include "runtime/launch/launch_work.h"
#include "runtime/lower/launch_planner.h"
#include "runtime/lower/overlap.h"
#include "runtime/support/invariant.h"

#include <algorithm>

namespace mekong {
namespace {

void log_footprints(const Choice& choice, std::span<const SharedAllocation> allocations) {
  for (std::size_t part = 0; part < choice.devices.size(); ++part)
    for (std::size_t i = 0; i < allocations.size(); ++i) {
      const Use& use = choice.division->parts[part].uses[i];
      log(Topic::regions, "of {:#x}, whose data starts at {}, {} needs {} and writes {}",
          allocations[i]->pointer(), allocations[i]->bounds.payload.begin,
          to_string(choice.devices[part]), use.needs.to_string(), use.writes.to_string());
    }
}

/// Tasks fill a device's copy of an array tile by tile, and small pages are slow to map.
void back_generously(Plan& plan, std::span<const SharedAllocation> allocations) {
  constexpr Offset huge_page = 2 << 20;
  for (auto& [site, bytes] : plan.residencies) {
    const Allocation& allocation = *allocations[site.allocation];
    const auto phase = static_cast<Offset>(allocation.base % huge_page);
    bytes = bytes.shifted(phase).rounded_to(huge_page).shifted(-phase) & allocation.bounds.padded;
  }
}

/// Empty unless a launch that is about to follow wants some allocation in a layout of its own.
std::vector<SharedTracker> intended_layouts(const Footprints& footprints) {
  std::vector<SharedTracker> layouts;
  if (std::ranges::any_of(footprints.usage(), [](const Usage* of) { return bool(of->intended); }))
    for (const SharedAllocation& of : footprints.allocations())
      layouts.push_back(of->usage.intended ? of->usage.intended : of->tracker);
  return layouts;
}

} // namespace

LoweredLaunch& Planner::keep(CachedLaunch& launch, LoweredLaunch lowered) const {
  if (logs(Topic::regions)) log_footprints(lowered.choice, launch.footprints.allocations());
  scheduler_.appraise(lowered.plan, lowered.decision);
  return launch.add(std::move(lowered));
}

LoweredLaunch& Planner::plan_at_home(CachedLaunch& launch) {
  const Choice choice{&launch.footprints.division({}), {Place::home}};
  const std::vector<SharedTracker> before = launch.footprints.trackers();
  return keep(launch, {before, plan_launch(*choice.division, choice.devices, before), choice});
}

/// With nothing to decide, values are not worth waiting for. But GPUs are planned for a cycle,
/// whose search needs those of brief launches too: they would otherwise seem to pull whole arrays
/// back.
bool Planner::wants_values(const CachedLaunch& launch, const KernelProfile* profile,
                           double work) const {
  if (!scheduler_.may_split()) return false;
  const auto is_spread = [](const Usage* of) { return of->devices > 1; };
  return !profile || scheduler_.machine().has_equal_gpus() ||
         !scheduler_.is_trifle(*profile, work, Place::home) ||
         std::ranges::any_of(launch.footprints.usage(), is_spread);
}

LoweredLaunch* Planner::plan(CachedLaunch& launch, const LoadedKernel& kernel,
                             const LaunchRequest& request) {
  Footprints& footprints = launch.footprints;
  footprints.set_arguments(request.arguments);
  footprints.set_fills_gaps(scheduler_.weighs_costs());
  if (!footprints.readings_hold(values_)) launch.forget();
  if (!launch.home_reason.empty()) return nullptr;

  // Arguments that have no bearing on the footprint may still decide the work.
  KernelProfile* profile = nullptr;
  double work = 0;
  if (scheduler_.weighs_costs()) {
    if (!kernel.state->profiles) kernel.state->profiles = &scheduler_.profiles_of(*kernel.model);
    work = work_of(kernel, request);
    profile = &scheduler_.profile_for(*kernel.state->profiles, work, request.may_retry);
  }
  LoweredLaunch* lowered = launch.find();
  if (lowered && scheduler_.stands(lowered->decision, profile)) return lowered;

  if (!footprints.uses_values() && wants_values(launch, profile, work)) {
    launch.forget();
    lowered = nullptr;
    footprints.use_values(values_);
  }
  return plan_anew(launch, kernel, request, profile, lowered);
}

/// Leaves those of the eligible devices that can take the launch whole, if there are any.
void Planner::keep_able(CachedLaunch& launch, const LoadedKernel& kernel) const {
  std::vector<Place>& devices = launch.eligibility.devices;
  const auto kind = [&](Place device) -> const std::string& {
    return executor_.device_at(device)->traits().name;
  };
  const auto is_able = [&](Place device) {
    // A grid that must be resident was sized for the first device.
    if (kernel.may_wait && kind(device) != kind(devices.front())) return false;
    return memory_.device_bytes_in_use() <= pager_.limit(device) / 2 ||
           pager_.fits(launch.footprints.division({}), {&device, 1},
                       launch.footprints.allocations());
  };
  std::vector<Place> able;
  std::ranges::copy_if(devices, std::back_inserter(able), is_able);
  if (!able.empty()) devices = std::move(able);
}

Plan Planner::plan_for(const Choice& choice, const Decision& decision, const Situation& situation,
                       std::span<const SharedAllocation> allocations) const {
  invariant(choice.devices.size() == choice.division->parts.size(), "each part has a device");
  invariant(choice.devices.size() == 1 || choice.division->obstacle.empty(),
            "no policy chooses a cut with an obstacle");
  Plan plan = plan_launch(*choice.division, choice.devices, situation.trackers);
  leave_in_place(plan, allocations);
  if (decision.is_task && !has_memory_cap_) back_generously(plan, allocations);
  if (!situation.overlapping.empty()) overlap_transfers(plan, choice, situation);
  return plan;
}

/// `due` is the graph for this state, if there is one whose choice has to be made again.
LoweredLaunch* Planner::plan_anew(CachedLaunch& launch, const LoadedKernel& kernel,
                                  const LaunchRequest& request, KernelProfile* profile,
                                  LoweredLaunch* due) {
  Footprints& footprints = launch.footprints;
  const BoundLaunch& bound = footprints.bound();
  Eligibility& eligible = launch.eligibility = eligibility_of(kernel, request, bound, executor_);
  if (eligible.devices.empty()) {
    launch.home_reason = eligible.obstacle;
    return nullptr;
  }
  footprints.set_lack_of_peers(eligible.lack_of_peers);
  if (!eligible.obstacle.empty())
    keep_able(launch, kernel);
  else if (eligible.devices.size() == 1)
    eligible.obstacle = "there is only one device";

  std::vector<SharedTracker> before = footprints.trackers();
  const std::vector<SharedTracker> layouts = intended_layouts(footprints);
  const auto division_of = [&](const Cut& cut) -> const Division& {
    return footprints.division(cut);
  };
  Situation situation{bound,       eligible.devices,   before,
                      division_of, eligible.can_merge, eligible.overlapping,
                      layouts};
  if (launch.latest()) situation.previous = &launch.latest()->choice.cut;
  // Dealing pays only over many launches, and a cycle would search for it again.
  if (!scheduler_.machine().has_equal_gpus() || !scheduler_.weighs_costs())
    situation.dealing = eligible.dealing;
  kernel.state->dealing.bytes_like_a_launch = scheduler_.machine().bytes_like_a_launch();
  const Task task{profile,          footprints.usage(), memory_.device_bytes_in_use(),
                  !launch.latest(), eligible.obstacle,  launch.pinned()};
  Decision decision;
  Choice choice = scheduler_.choose(situation, task, decision);
  // The first part uses lent memory in place.
  if (borrows(bound) && choice.devices.front() != Place::home)
    choice = {&division_of({}), {Place::home}, std::move(choice.reason)};

  if (const auto stray = choice.division->stray_access) {
    // Its indices cost less to read than gathering every allocation does.
    if (!footprints.uses_values() && scheduler_.may_split()) {
      launch.forget();
      footprints.use_values(values_);
      return plan_anew(launch, kernel, request, profile, nullptr);
    }
    const Access& access = kernel.model->accesses[*stray];
    launch.home_reason =
        text("{}:{}: this access may lie outside of the allocation that '{}' points into",
             access.file, access.line, kernel.model->buffers[access.buffer].name);
    return nullptr;
  }
  if (!choice.division->turns.empty())
    choice.reason = eligible.lack_of_peers + ", so its parts take turns";
  if (eligible.is_confined && (choice.reason.empty() || eligible.devices.size() == 1))
    choice.reason = confinement;

  if (due && due->choice.division == choice.division && due->choice.devices == choice.devices &&
      (eligible.overlapping.empty() || due->choice.hides_halos == choice.hides_halos)) {
    due->choice = std::move(choice);
    due->decision = std::move(decision);
    scheduler_.appraise(due->plan, due->decision);
    return due;
  }
  Plan plan = plan_for(choice, decision, situation, footprints.allocations());
  if (due) launch.drop_latest();
  return &keep(launch,
               {std::move(before), std::move(plan), std::move(choice), std::move(decision)});
}

} // namespace mekong
