#include "runtime/planner/overlap.h"

#include <algorithm>

namespace mekong {
namespace {

/// A part that touches less than this ends before two further launches have paid for themselves.
constexpr Offset min_part_bytes = 16 << 20;
/// Boundaries are tried up to this many blocks deep, and up to this share of a part each.
constexpr unsigned max_margin = 1024, max_margin_share = 4;

/// What moves to and from one device, for each allocation.
struct Traffic {
  std::vector<Region> incoming, outgoing;
  bool has_halo = false;
};

std::map<Place, Traffic> traffic_of(const Plan& plan) {
  std::map<Place, Traffic> traffic;
  const std::vector<Region> nothing(plan.after.size());
  for (const SubLaunch& launch : plan.launches) traffic[launch.device] = {nothing, nothing};
  for (const auto& [from, to, boxes] : plan.transfers) {
    std::vector<Region> regions;
    regions.reserve(boxes.size());
    for (const BoxCopy& box : boxes) regions.emplace_back(Box{box.shape, box.to});
    const Region bytes = Region::union_of(std::move(regions));
    traffic[to.place].incoming[to.allocation] |= bytes;
    traffic[to.place].has_halo |= from.place != Place::host;
    if (traffic.contains(from.place)) traffic[from.place].outgoing[from.allocation] |= bytes;
  }
  return traffic;
}

bool is_independent(const Part& interior, const Traffic& traffic) {
  for (std::size_t i = 0; i < interior.uses.size(); ++i) {
    const Use& use = interior.uses[i];
    if (!((use.needs | use.writes) & traffic.incoming[i]).empty() ||
        !(use.writes & traffic.outgoing[i]).empty())
      return false;
  }
  return true;
}

/// The interior takes the place of sub-launch `index`, and the boundaries go to the end.
void cut_launch(Plan& plan, std::size_t index, const Partition& interior, unsigned axis) {
  SubLaunch below = plan.launches[index], above = below;
  below.blocks.end[axis] = interior.first[axis];
  above.blocks.first[axis] = interior.end[axis];
  plan.launches[index].blocks = interior;
  plan.launches[index].early = true;
  if (block_count(below.blocks) > 0) plan.launches.push_back(std::move(below));
  if (block_count(above.blocks) > 0) plan.launches.push_back(std::move(above));
}

} // namespace

void overlap_transfers(Plan& plan, const Choice& choice, SplitMode mode,
                       const Situation& situation) {
  const Division& division = *choice.division;
  const Cut cut = choice.cut;
  if (cut.parts == 1 || plan.transfers.empty() || !plan.merges.empty()) return;
  if (mode == SplitMode::by_cost && division.distinct_bytes / cut.parts < min_part_bytes) return;

  const std::map<Place, Traffic> traffic = traffic_of(plan);
  std::vector<unsigned> waiting;
  for (unsigned part = 0; part < cut.parts; ++part)
    if (const Place device = choice.devices[part];
        traffic.at(device).has_halo && std::ranges::count(situation.overlapping, device))
      waiting.push_back(part);

  const unsigned extent = situation.launch.grid[cut.axis] / cut.parts;
  const unsigned deepest = std::min(max_margin, extent / max_margin_share);
  for (unsigned margin = 1; margin <= deepest && !waiting.empty(); margin *= 2) {
    const Division& interiors = situation.division({cut.parts, cut.axis, margin});
    std::erase_if(waiting, [&](unsigned part) {
      if (!is_independent(interiors.parts[part], traffic.at(choice.devices[part]))) return false;
      cut_launch(plan, part, interiors.parts[part].blocks, cut.axis);
      return true;
    });
  }
}

} // namespace mekong
