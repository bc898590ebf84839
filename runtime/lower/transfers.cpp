// Lowers a plan's transfers and fills, and chooses their lanes.
#include "runtime/lower/groups.h"
#include "runtime/lower/passes.h"

#include <algorithm>

namespace mekong::lower {
namespace {

using graph::Kind;
using graph::Lane;

/// Whether the plan's kernels all wait for its transfers, so that a second lane hides nothing.
bool waits_for_transfers(const Plan& plan) {
  return plan.launches.size() > 1 &&
         std::ranges::none_of(plan.launches, [](const SubLaunch& of) { return of.interior; });
}

/// The receiver pulls, unless only the sender can reach both ends.
Lane lane_between(Place from, Place to, const Topology& topology) {
  if (from == to) return {to, LaneKind::compute};
  if (to == Place::host) return {from, LaneKind::download};
  if (from == Place::host) return {to, LaneKind::upload};
  const Topology::Device &sender = topology[from], &receiver = topology[to];
  if ((receiver.memory_is_host_memory && !sender.memory_is_host_memory) ||
      (sender.is_gpu && !receiver.is_gpu))
    return {from, LaneKind::download};
  return {to, sender.is_gpu == receiver.is_gpu ? LaneKind::peer : LaneKind::upload};
}

Region source_region(const Transfer& transfer) {
  if (transfer.boxes.size() == 1)
    return Region(Box{transfer.boxes[0].shape, transfer.boxes[0].from});
  std::vector<Region> regions;
  regions.reserve(transfer.boxes.size());
  for (const BoxCopy& box : transfer.boxes) regions.emplace_back(Box{box.shape, box.from});
  return Region::union_of(std::move(regions));
}

bool have_same_source(const Transfer& one, const Transfer& other) {
  return one.from == other.from &&
         std::ranges::equal(one.boxes, other.boxes, [](const BoxCopy& box, const BoxCopy& twin) {
           return box.shape == twin.shape && box.from == twin.from;
         });
}

std::vector<graph::Group> group_sends(const Builder& builder) {
  const std::vector<Transfer>& transfers = builder.plan.transfers;
  std::vector<std::uint32_t> crossing;
  for (std::size_t step = 0; step < transfers.size(); ++step)
    if (builder.crosses_ranks(transfers[step].from.place, transfers[step].to.place))
      crossing.push_back(step);
  std::vector<graph::Group> groups = groups_of(
      std::move(crossing),
      [&](std::uint32_t step) {
        const auto& [from, to, boxes] = transfers[step];
        const BoxCopy first = boxes.empty() ? BoxCopy{} : boxes.front();
        return std::tuple(from.place, from.allocation, first.from.offset, first.shape.bytes(),
                          boxes.size());
      },
      [&](std::uint32_t one, std::uint32_t other) {
        return have_same_source(transfers[one], transfers[other]);
      });
  const Topology& topology = builder.topology;
  if (topology.has_collectives)
    choose_collectives(
        groups, topology.ranks(),
        [&](std::uint32_t step) { return topology.rank_of(transfers[step].from.place); },
        [&](std::uint32_t step) { return topology.rank_of(transfers[step].to.place); });
  return groups;
}

/// A copy costs a call of the driver and the link's latency for each box. So where a device gets
/// several small boxes from its peers, one kernel loads them all.
std::vector<graph::Group> group_collections(const Builder& builder) {
  const std::vector<Transfer>& transfers = builder.plan.transfers;
  std::vector<std::uint32_t> small;
  for (std::size_t step = 0; step < transfers.size(); ++step) {
    const Place from = transfers[step].from.place, to = transfers[step].to.place;
    if (from != to && builder.topology.is_gpu(from) && builder.topology.is_gpu(to) &&
        transfers[step].bytes() < min_queued_apart_bytes && builder.topology.loads_from(to, from))
      small.push_back(step);
  }
  const auto receiver = [&](std::uint32_t step) { return transfers[step].to.place; };
  std::vector<graph::Group> groups =
      groups_of(std::move(small), receiver, [&](std::uint32_t one, std::uint32_t other) {
        return receiver(one) == receiver(other);
      });
  std::erase_if(groups, [&](const graph::Group& group) {
    return group.steps.size() == 1 && transfers[group.steps.front()].boxes.size() == 1;
  });
  return groups;
}

void touch_ends(Builder& builder, const Transfer& transfer) {
  const auto& [from, to, boxes] = transfer;
  const Region* const target = builder.keep(transfer.target());
  const bool stays = std::ranges::all_of(boxes, [](auto& box) { return box.from == box.to; });
  builder.touch({replica_at(from), stays ? target : builder.keep(source_region(transfer))});
  builder.touch({replica_at(to), nullptr, target});
}

} // namespace

void add_sends(Builder& builder) {
  if (!builder.topology.spans_ranks || !builder.moves_data()) return;
  builder.graph.send_groups = group_sends(builder);
  for (const graph::Group& group : builder.graph.send_groups) {
    const Transfer& transfer = builder.plan.transfers[group.steps.front()];
    if (builder.add(Kind::send, {transfer.from.place, LaneKind::peer}, group.steps.front(), &group))
      builder.touch({replica_at(transfer.from), builder.keep(source_region(transfer))});
  }
  builder.add(Kind::end_sends, {});
}

void add_receives(Builder& builder) {
  if (!builder.topology.spans_ranks || !builder.moves_data()) return;
  for (const graph::Group& group : builder.graph.send_groups)
    for (const std::uint32_t step : group.steps) {
      const Transfer& transfer = builder.plan.transfers[step];
      if (builder.add(Kind::receive, {transfer.to.place, LaneKind::peer}, step))
        builder.touch({replica_at(transfer.to), nullptr, builder.keep(transfer.target())});
    }
  builder.add(Kind::end_receives, {});
}

void add_copies(Builder& builder) {
  if (!builder.moves_data()) return;
  const Topology& topology = builder.topology;
  const bool waits = waits_for_transfers(builder.plan);
  const std::vector<Transfer>& transfers = builder.plan.transfers;
  builder.graph.collections = group_collections(builder);
  std::vector<bool> is_collected(transfers.size());
  for (const graph::Group& group : builder.graph.collections) {
    const Lane lane{transfers[group.steps.front()].to.place,
                    waits ? LaneKind::compute : LaneKind::peer};
    const bool is_added = builder.add(Kind::collect, lane, group.steps.front(), &group);
    for (const std::uint32_t step : group.steps) {
      is_collected[step] = true;
      if (is_added) touch_ends(builder, transfers[step]);
    }
  }

  for (std::size_t step = 0; step < transfers.size(); ++step) {
    const Transfer& transfer = transfers[step];
    const auto& [from, to, boxes] = transfer;
    if (is_collected[step] || builder.crosses_ranks(from.place, to.place)) continue;
    const bool goes_with_kernel = waits && topology.is_gpu(from.place) &&
                                  topology.is_gpu(to.place) &&
                                  transfer.bytes() < min_queued_apart_bytes;
    const Lane lane = goes_with_kernel ? Lane{to.place, LaneKind::compute}
                                       : lane_between(from.place, to.place, topology);
    if (builder.add(Kind::copy, lane, step)) touch_ends(builder, transfer);
  }
}

void add_fills(Builder& builder) {
  for (std::size_t step = 0; step < builder.plan.fills.size(); ++step) {
    const Fill& fill = builder.plan.fills[step];
    if (builder.add(Kind::fill, {fill.site.place, LaneKind::compute}, step))
      builder.touch({replica_at(fill.site), nullptr, builder.keep(region_of(fill.boxes))});
  }
}

} // namespace mekong::lower
