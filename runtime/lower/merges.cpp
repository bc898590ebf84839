// Lowers a plan's merges. A patch stays on its sender if the owner can load from there, and
// otherwise passes through host memory.
#include "runtime/lower/groups.h"
#include "runtime/lower/passes.h"
#include "runtime/regions/patch_layout.h"

#include <algorithm>
#include <numeric>

namespace mekong::lower {
namespace {

using graph::Kind;
using graph::Store;
using graph::Touch;

/// Up to this size, applying a patch takes less time than launching the kernel that does so.
constexpr Offset max_reduced_bytes = 64 << 10;
/// A reduction between ranks carries whole patches, however few of their elements have changed.
constexpr Offset max_collective_bytes = 256 << 10;

MergeRoom take_room(const Merge& merge, const Topology& topology, ScratchBytes& taken) {
  const auto take = [](Offset& end, Offset bytes) {
    end += bytes;
    return ByteRange{end - bytes, end};
  };
  const PatchLayout layout = patch_layout(merge.boxes, merge.rule.width);
  MergeRoom room;
  if (!merge.rule.combines())
    room.baseline = take(taken.on_device, layout.bytes() - layout.values_offset());
  const bool stays = taken.on_device + layout.bytes() <= topology[merge.sender].patch_room &&
                     topology.loads_from(merge.owner, merge.sender);
  room.patch = take(stays ? taken.on_device : taken.on_host, layout.bytes());
  room.patch_store = stays ? Store::peer_patch : Store::host_patch;
  return room;
}

Touch reading(Builder& builder, graph::Location location, Region bytes) {
  return {location, builder.keep(std::move(bytes))};
}

Touch writing(Builder& builder, graph::Location location, Region bytes) {
  return {location, nullptr, builder.keep(std::move(bytes))};
}

graph::Location patch_of(const Merge& merge, const MergeRoom& room) {
  return {room.patch_store, 0, merge.sender};
}

bool have_same_elements(const Merge& one, const Merge& other) {
  return one.owner == other.owner && one.allocation == other.allocation && one.rule == other.rule &&
         one.boxes == other.boxes;
}

std::vector<graph::Group> find_reductions(const Builder& builder,
                                          std::span<const MergeRoom> rooms) {
  const std::vector<Merge>& merges = builder.plan.merges;
  std::vector<std::uint32_t> crossing;
  for (std::size_t step = 0; step < merges.size(); ++step)
    if (builder.crosses_ranks(merges[step].sender, merges[step].owner) &&
        rooms[step].patch.size() <= max_collective_bytes)
      crossing.push_back(step);
  std::vector<graph::Group> groups = groups_of(
      std::move(crossing),
      [&](std::uint32_t step) {
        const Merge& merge = merges[step];
        return std::tuple(merge.owner, merge.allocation, merge.rule,
                          merge.boxes.front().layout.offset, rooms[step].patch.size());
      },
      [&](std::uint32_t one, std::uint32_t other) {
        return have_same_elements(merges[one], merges[other]);
      });
  const Topology& topology = builder.topology;
  if (topology.has_collectives)
    choose_collectives(
        groups, topology.ranks(),
        [&](std::uint32_t step) { return topology.rank_of(merges[step].owner); },
        [&](std::uint32_t step) { return topology.rank_of(merges[step].sender); });
  std::erase_if(groups, [](const graph::Group& group) { return !group.is_collective; });
  return groups;
}

/// For each merge, the reduction between ranks that it belongs to, if any.
std::vector<const graph::Group*> reductions_by_step(const Builder& builder) {
  std::vector<const graph::Group*> reductions(builder.plan.merges.size());
  for (const graph::Group& group : builder.graph.reductions)
    for (const std::uint32_t step : group.steps) reductions[step] = &group;
  return reductions;
}

} // namespace

std::vector<MergeRoom> rooms_for(std::span<const Merge> merges, const Topology& topology) {
  if (merges.empty()) return {};
  std::vector<ScratchBytes> taken(topology.devices.size());
  std::vector<MergeRoom> rooms;
  for (const Merge& merge : merges)
    rooms.push_back(take_room(merge, topology, taken[device_index(merge.sender)]));
  return rooms;
}

std::vector<ScratchBytes> scratch_for(std::span<const Merge> merges, const Topology& topology) {
  std::vector<ScratchBytes> taken(topology.devices.size());
  for (const Merge& merge : merges) take_room(merge, topology, taken[device_index(merge.sender)]);
  return taken;
}

void add_merge_preparations(Builder& builder, std::span<const MergeRoom> rooms) {
  for (std::size_t step = 0; step < rooms.size(); ++step) {
    const Merge& merge = builder.plan.merges[step];
    const bool combines = merge.rule.combines();
    if (!builder.add(combines ? Kind::fill_identity : Kind::save_baseline, {merge.sender}, step))
      continue;
    const graph::Location data = replica_at({merge.allocation, merge.sender});
    if (combines) {
      builder.touch(writing(builder, data, region_of(merge.boxes)));
      continue;
    }
    builder.touch(reading(builder, data, region_of(merge.boxes)));
    builder.touch(writing(builder, {Store::baseline, 0, merge.sender}, rooms[step].baseline));
  }
}

void add_packs(Builder& builder, std::span<const MergeRoom> rooms) {
  if (rooms.empty() || !builder.moves_data()) return;
  builder.graph.reductions = find_reductions(builder, rooms);
  const std::vector<const graph::Group*> reductions = reductions_by_step(builder);
  for (std::size_t step = 0; step < rooms.size(); ++step) {
    const Merge& merge = builder.plan.merges[step];
    const MergeRoom& room = rooms[step];
    if (!builder.add(Kind::pack, {merge.sender}, step)) continue;
    builder.touch(
        reading(builder, replica_at({merge.allocation, merge.sender}), region_of(merge.boxes)));
    if (!merge.rule.combines())
      builder.touch(reading(builder, {Store::baseline, 0, merge.sender}, room.baseline));
    builder.touch(writing(builder, patch_of(merge, room), room.patch));
    if (!builder.crosses_ranks(merge.sender, merge.owner)) continue;
    builder.add(Kind::send_patch, {merge.sender}, step, reductions[step]);
    builder.touch(reading(builder, patch_of(merge, room), room.patch));
  }
  if (builder.topology.spans_ranks) builder.add(Kind::end_sends, {});
}

void add_applies(Builder& builder, std::span<const MergeRoom> rooms) {
  if (!builder.moves_data()) return;
  const std::vector<Merge>& merges = builder.plan.merges;
  // Each owner keeps the order of the plan, which decides how floats are rounded.
  std::vector<std::size_t> steps(merges.size());
  std::iota(steps.begin(), steps.end(), 0);
  std::ranges::sort(steps, {},
                    [&](std::size_t step) { return std::pair(merges[step].owner, step); });

  const std::vector<const graph::Group*> reductions = reductions_by_step(builder);
  const Merge* reduced = nullptr; // What the latest instruction applies, if it can take more.
  for (const std::size_t step : steps) {
    if (reductions[step] && reductions[step]->steps.front() != step) continue;
    const Merge& merge = merges[step];
    const MergeRoom& room = rooms[step];
    const bool is_sent = builder.crosses_ranks(merge.sender, merge.owner);
    const bool can_share =
        room.patch_store == Store::peer_patch && room.patch.size() <= max_reduced_bytes;
    if (!can_share || !reduced || !have_same_elements(*reduced, merge)) {
      reduced = nullptr;
      if (!builder.add(is_sent ? Kind::receive_patch : Kind::apply, {merge.owner}, step,
                       reductions[step]))
        continue;
      builder.touch(
          writing(builder, replica_at({merge.allocation, merge.owner}), region_of(merge.boxes)));
      if (can_share) reduced = &merge;
    }
    if (!is_sent) builder.touch(reading(builder, patch_of(merge, room), room.patch));
  }
}

} // namespace mekong::lower
