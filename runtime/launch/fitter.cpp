#include "runtime/launch/fitter.h"

#include "runtime/lower/launch_planner.h"

#include <algorithm>
#include <utility>

namespace mekong {

bool Fitter::prepare(const Footprints& footprints, LoweredLaunch& lowered) {
  const Choice& choice = lowered.choice;
  if (lowered.prepared_at != pager_.evictions() &&
      !pager_.try_prepare(lowered.plan, *choice.division, choice.devices, footprints.allocations()))
    return false;
  lowered.prepared_at = pager_.evictions();
  if (pager_.wants_note(lowered.noted_at))
    pager_.note_use(*choice.division, choice.devices, footprints.allocations());
  return true;
}

std::vector<Wave> Fitter::waves(Footprints& footprints, const Choice& choice,
                                const std::string& name, const std::string& obstacle) {
  const std::span<const SharedAllocation> allocations = footprints.allocations();
  if (pager_.fits(*choice.division, choice.devices, allocations))
    return {{*choice.division, choice.devices}};
  // A wave has no part on the home device to merge into.
  if (borrows(footprints.bound()) && choice.devices.size() > 1)
    return waves(footprints, {&footprints.division({}), {Place::home}}, name, obstacle);
  const MemoryLimits limits{
      [&](const Part& part, Place device) { return pager_.bytes_for(part, device, allocations); },
      [&](Place device) { return pager_.limit(device); }};
  const auto refuse = [&](Place device, Offset needed, const std::string& what) {
    return Error(cudaErrorMemoryAllocation,
                 text("'{}' does not fit: it needs {} KiB at once on {}, which may hold {} KiB, {}",
                      name, needed >> 10, to_string(device), pager_.limit(device) >> 10, what));
  };
  const Place first = choice.devices.front();
  const Division& uncut =
      obstacle.empty() || choice.devices.size() > 1 ? footprints.division({}) : *choice.division;
  const bool may_spill = pager_.fits_with_host(uncut.parts.front(), first, allocations);
  if (!obstacle.empty()) {
    if (may_spill) return {{uncut, {first}}};
    throw refuse(first, limits.needed(uncut.parts.front(), first),
                 "and cannot be cut because " + obstacle);
  }
  BoundLaunch launch = footprints.bound();
  // Without them the launch may not fit at all, so they are worth any scan.
  launch.values = footprints.values_from(values_, true);
  auto planned = plan_waves(launch, choice, limits);
  if (const Misfit* misfit = std::get_if<Misfit>(&planned)) {
    if (may_spill) return {{uncut, {first}}};
    throw refuse(misfit->device, misfit->needed, text("even for {} of its blocks", misfit->blocks));
  }
  auto& waves = std::get<std::vector<Wave>>(planned);
  // Each sweep starts with the data that the last one left on the devices.
  if (waves.size() > 1 && std::exchange(goes_backwards_, !goes_backwards_))
    std::ranges::reverse(waves);
  return std::move(waves);
}

Plan Fitter::admit(const Footprints& footprints, const Wave& wave, bool follows_wave) {
  const std::span<const SharedAllocation> allocations = footprints.allocations();
  pager_.make_room(wave.division, wave.devices, allocations, follows_wave);
  pager_.note_use(wave.division, wave.devices, allocations);
  Plan plan = plan_launch(wave.division, wave.devices, footprints.trackers());
  leave_in_place(plan, allocations);
  executor_.prepare(plan, allocations);
  return plan;
}

} // namespace mekong
