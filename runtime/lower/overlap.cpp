#include "runtime/lower/overlap.h"

#include <algorithm>

namespace mekong {
namespace {

/// Boundaries are tried up to this many blocks deep, and up to this share of a part each.
constexpr unsigned max_margin = 1024, max_margin_share = 4;

/// What moves to and from one device, for each allocation.
struct Traffic {
  std::vector<Region> incoming, outgoing;
  bool has_halo = false;
};

/// For all devices of the plan, or `only` for one.
std::map<Place, Traffic> traffic_of(const Plan& plan, std::optional<Place> only = {}) {
  std::map<Place, Traffic> traffic;
  const std::vector<Region> nothing(plan.after.size());
  for (const SubLaunch& launch : plan.launches)
    if (!only || launch.device == only) traffic[launch.device] = {nothing, nothing};
  for (const Transfer& transfer : plan.transfers) {
    const Site from = transfer.from, to = transfer.to;
    if (only && from.place != only && to.place != only) continue;
    const Region bytes = transfer.target();
    if (const auto receiver = traffic.find(to.place); receiver != traffic.end()) {
      receiver->second.incoming[to.allocation] |= bytes;
      receiver->second.has_halo |= from.place != Place::host;
    }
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
void cut_launch(Plan& plan, std::size_t index, const Part& footprint) {
  const Partition& interior = footprint.boxes.front();
  for (unsigned axis = 3; axis-- > 0;) {
    SubLaunch below = plan.launches[index];
    SubLaunch above = below;
    below.blocks.end[axis] = plan.launches[index].blocks.first[axis] = interior.first[axis];
    above.blocks.first[axis] = plan.launches[index].blocks.end[axis] = interior.end[axis];
    if (block_count(below.blocks) > 0) plan.launches.push_back(std::move(below));
    if (block_count(above.blocks) > 0) plan.launches.push_back(std::move(above));
  }
  plan.launches[index].interior = &footprint;
}

/// The fewest blocks that any part has along an axis that is cut.
unsigned thinnest(const Choice& choice) {
  unsigned blocks = ~0U;
  for (const Part& part : choice.division->parts)
    for (unsigned axis = 0; axis < 3; ++axis)
      if (!choice.cut.borders[axis].empty())
        blocks = std::min(blocks, part.boxes[0].end[axis] - part.boxes[0].first[axis]);
  return blocks;
}

/// Whether one of two receivers has an independent interior at the deepest margin. Where all blocks
/// need what arrives, that saves evaluating every part at every margin.
bool is_promising(const Plan& plan, const Choice& choice, const BoundLaunch& launch,
                  unsigned deepest) {
  std::vector<Place> receivers;
  for (const Transfer& transfer : plan.transfers)
    if (transfer.from.place != Place::host) receivers.push_back(transfer.to.place);
  if (receivers.empty() || deepest == 0) return false;
  Cut cut = choice.cut;
  cut.margin = deepest;
  const std::vector<Partition> interiors = partitions_of(launch.grid, cut);
  return std::ranges::any_of(
      std::array{receivers[receivers.size() / 2], receivers.front()}, [&](Place device) {
        const std::size_t part = std::ranges::find(choice.devices, device) - choice.devices.begin();
        const Division interior = divide(launch, {&interiors[part], 1}, choice.division->writes);
        return is_independent(interior.parts.front(), traffic_of(plan, device).at(device));
      });
}

} // namespace

void overlap_transfers(Plan& plan, const Choice& choice, const Situation& situation) {
  if (!choice.hides_halos || choice.devices.size() == 1 || plan.transfers.empty() ||
      !choice.cut.owners.empty() || !plan.merges.empty() || shares_replicas(plan))
    return;

  const unsigned deepest = std::min(max_margin, thinnest(choice) / max_margin_share);
  if (!is_promising(plan, choice, situation.launch, deepest)) return;

  const std::map<Place, Traffic> traffic = traffic_of(plan);
  std::vector<unsigned> waiting;
  for (unsigned part = 0; part < choice.devices.size(); ++part)
    if (const Place device = choice.devices[part];
        traffic.at(device).has_halo && std::ranges::count(situation.overlapping, device))
      waiting.push_back(part);

  Cut cut = choice.cut;
  for (cut.margin = 1; cut.margin <= deepest && !waiting.empty(); cut.margin *= 2) {
    const Division& interiors = situation.division(cut);
    std::erase_if(waiting, [&](unsigned part) {
      if (!is_independent(interiors.parts[part], traffic.at(choice.devices[part]))) return false;
      cut_launch(plan, part, interiors.parts[part]);
      return true;
    });
  }
}

} // namespace mekong
