#include "runtime/lower/launch_planner.h"

#include "runtime/operations/merge_planner.h"

#include <algorithm>
#include <ranges>

namespace mekong {
namespace {

void plan_fetch(Plan& plan, const Tracker& tracker, Site reader, const Region& missing) {
  const Tracker::Sources sources = tracker.sources(missing, reader.place);
  for (const auto& [holder, region] : sources.copies)
    plan.transfers.push_back(transfer_of(reader.allocation, holder, reader.place, region));
  for (const auto& [value, region] : sources.fills)
    plan.fills.push_back({reader, value, region.boxes()});
}

/// Adds the work for one allocation to `plan`, and returns its state afterwards.
SharedTracker plan_allocation(Plan& plan, const Division& division, unsigned allocation,
                              const SharedTracker& before) {
  const Region& written = division.writes[allocation];
  std::optional<Tracker> after;
  const auto changed = [&]() -> Tracker& { return after ? *after : after.emplace(*before); };
  for (std::size_t i = 0; i < division.parts.size(); ++i) {
    const Use& use = division.parts[i].uses[allocation];
    if (use.needs.empty() && use.writes.empty()) continue;
    const Site site{allocation, plan.launches[i].device};
    plan.launches[i].operands.push_back({allocation, !use.writes.empty()});

    const Region& held = before->held_by(site.place);
    Region fresh = use.needs - held;
    if (!fresh.empty()) {
      plan_fetch(plan, *before, site, fresh);
      changed().record_copy(site.place, fresh);
    }
    if (use.writes != use.needs) fresh |= use.writes - held;
    if (!fresh.empty() || !use.sent.empty()) changed();
    if (!fresh.empty()) plan.residencies.push_back({site, std::move(fresh)});
  }
  // Most launches find that each part writes only what it alone holds.
  if (!after && before->bytes_held_of(written) == written.size() &&
      !before->has_redundant_host_copy())
    return before;

  changed().invalidate(written);
  for (std::size_t i = 0; i < division.parts.size(); ++i) {
    const Use& use = division.parts[i].uses[allocation];
    after->record_copy(plan.launches[i].device, use.writes - use.sent);
  }
  after->drop_redundant_host_copy();
  return *after == *before ? before : std::make_shared<const Tracker>(std::move(*after));
}

Plan plan_in_turns(const Division& division, std::span<const Place> devices, Trackers trackers) {
  Plan all{.written = division.writes, .after = {trackers.begin(), trackers.end()}};
  for (unsigned part = 0; part < division.turns.size(); ++part) {
    Plan turn = plan_launch(division.turns[part], devices.subspan(part, 1), all.after);
    turn.launches.front().part = part;
    all.after = turn.after;
    all.launches.push_back(turn.launches.front());
    std::ranges::copy(turn.residencies, std::back_inserter(all.residencies));
    std::ranges::copy(turn.transfers, std::back_inserter(all.transfers));
    all.turns.push_back(std::move(turn));
  }
  return all;
}

} // namespace

Plan plan_launch(const Division& division, std::span<const Place> devices, Trackers trackers) {
  if (!division.turns.empty()) return plan_in_turns(division, devices, trackers);
  Plan plan;
  plan.launches.reserve(division.parts.size());
  for (unsigned i = 0; i < division.parts.size(); ++i) {
    plan.launches.push_back({devices[i], division.parts[i].boxes.front(), {}, i});
    plan.launches.back().operands.reserve(trackers.size());
  }
  for (const auto& [allocation, sender, owner, rule, bytes] : division.contributions)
    plan.merges.push_back(
        {allocation, devices[sender], devices[owner], rule, element_boxes(bytes, rule.width)});
  plan.written = division.writes;
  plan.residencies.reserve(division.parts.size() * trackers.size());
  plan.after.reserve(trackers.size());
  for (unsigned allocation = 0; allocation < trackers.size(); ++allocation)
    plan.after.push_back(plan_allocation(plan, division, allocation, trackers[allocation]));
  for (const unsigned allocation : division.shared)
    for (SubLaunch& launch : std::span(plan.launches).subspan(1))
      launch.operands.push_back({allocation, true, devices.front()});
  for (unsigned part = 0; part < division.parts.size(); ++part)
    for (const Partition& box : division.parts[part].boxes | std::views::drop(1))
      plan.launches.emplace_back(SubLaunch(plan.launches[part])).blocks = box;
  // If all parts fetched from the same device first, they would share its link and idle the others.
  std::ranges::sort(plan.transfers, {}, [](const Transfer& transfer) {
    const auto& [from, to, boxes] = transfer;
    const std::size_t distance =
        from.place == Place::host ? 0 : device_index(from.place) - device_index(to.place);
    return std::tuple(distance, to.allocation, to.place);
  });
  return plan;
}

Place place_of_copy(const SubLaunch& launch, unsigned allocation) {
  const auto found =
      std::ranges::find(launch.operands, allocation, &SubLaunch::Operand::allocation);
  return found == launch.operands.end() ? launch.device : launch.place_of(*found);
}

Offset bytes_to_fetch(const Division& division, std::span<const Place> devices, Trackers trackers,
                      Offset enough) {
  Offset bytes = 0;
  for (std::size_t i = 0; i < division.parts.size() && bytes < enough; ++i)
    for (std::size_t allocation = 0; allocation < trackers.size(); ++allocation)
      bytes += trackers[allocation]->bytes_to_fetch(division.parts[i].uses[allocation].needs,
                                                    devices[i]);
  return bytes;
}

Place nearest_device(const Part& part, std::span<const Place> devices, Trackers trackers) {
  std::vector<Offset> held(devices.size());
  for (std::size_t allocation = 0; allocation < trackers.size(); ++allocation) {
    const Tracker& tracker = *trackers[allocation];
    // What any device can fill in costs none of them anything.
    std::vector<Region> copies;
    for (auto& [holder, bytes] : tracker.sources(part.uses[allocation].needs, Place::home).copies)
      copies.push_back(std::move(bytes));
    const Region wanted = Region::union_of(std::move(copies));
    for (std::size_t i = 0; i < devices.size() && !wanted.empty(); ++i)
      held[i] += (wanted & tracker.held_by(devices[i])).size();
  }
  return devices[std::ranges::max_element(held) - held.begin()];
}

} // namespace mekong
