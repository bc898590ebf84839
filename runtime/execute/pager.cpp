#include "runtime/execute/pager.h"

#include <algorithm>

namespace mekong {
namespace {

/// So many later waves find that what they evict has been saved while earlier ones ran. That
/// keeps the link busy while the next launch is planned. The other half of the memory is not saved
/// yet, since that launch may overwrite it.
constexpr Offset waves_saved_ahead = 4;

template <class Action>
bool has_memory_for(Action action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (error.code() != cudaErrorMemoryAllocation) throw;
    return false;
  }
}

} // namespace

bool Pager::wants_note(std::uint64_t& noted_at) {
  // Padding, margins and merges come on top of the data.
  if (memory_.device_bytes_in_use() <= memory_.arena().smallest_limit() / 2) return false;
  // Most programs never evict, and a rough order serves for the first time that one does.
  constexpr std::uint64_t launches_between_notes = 256;
  ++clock_;
  if (evictions() == 0 && noted_at > 0 && clock_ - noted_at < launches_between_notes) return false;
  noted_at = clock_;
  return true;
}

Region Pager::pages_of(const Part& part, Place device, Allocations allocations) const {
  const Arena& arena = memory_.arena();
  std::vector<Region> touched;
  for (std::size_t i = 0; i < allocations.size(); ++i)
    if (allocations[i]->kind == MemoryKind::device)
      touched.push_back(
          (part.uses[i].needs | part.uses[i].writes).shifted(allocations[i]->base - arena.base(0)));
  return arena.pages_for(device_index(device), Region::union_of(std::move(touched)));
}

bool Pager::try_prepare(const Plan& plan, Allocations allocations) {
  return has_memory_for([&] { executor_.prepare(plan, allocations); });
}

bool Pager::try_prepare(const Plan& plan, const Division& division, std::span<const Place> devices,
                        Allocations allocations) {
  Arena& arena = memory_.arena();
  if (std::ranges::any_of(devices,
                          [&](Place of) { return !arena.spilled(device_index(of)).empty(); }))
    return false;
  return has_memory_for([&] {
    // Bytes that a device still holds may have lost the margin around them.
    for (std::size_t part = 0; part < devices.size() && arena.evictions() > 0; ++part)
      arena.back_pages(device_index(devices[part]),
                       pages_of(division.parts[part], devices[part], allocations));
    executor_.prepare(plan, allocations);
  });
}

Offset Pager::bytes_for(const Part& part, Place device, Allocations allocations) const {
  return pages_of(part, device, allocations).size();
}

Offset Pager::merge_bytes(const Division& division, unsigned part, Place device) const {
  // Each baseline and patch is rounded up, and all of them together may straddle pages.
  constexpr Offset slack_of_each = 512, slack_pages = 3;
  Offset bytes = 0, patches = 0;
  for (const Contribution& sent : division.contributions) {
    if (sent.sender != part) continue;
    if (!sent.rule.combines()) bytes += sent.bytes.size() + slack_of_each;
    patches += sent.bytes.size() + sent.bytes.size() / 8 + slack_of_each;
  }
  bytes += std::min(patches, executor_.topology()[device].patch_room);
  return bytes == 0 ? 0 : bytes + slack_pages * executor_.device_at(device)->traits().page_bytes;
}

bool Pager::fits(const Division& division, std::span<const Place> devices,
                 Allocations allocations) const {
  for (unsigned part = 0; part < devices.size(); ++part)
    if (bytes_for(division.parts[part], devices[part], allocations) +
            merge_bytes(division, part, devices[part]) >
        memory_.arena().limit(device_index(devices[part])))
      return false;
  return true;
}

void Pager::note_use(const Division& division, std::span<const Place> devices,
                     Allocations allocations) {
  ++clock_;
  for (std::size_t part = 0; part < devices.size(); ++part) {
    const std::size_t device = device_index(devices[part]);
    const Offset granule = memory_.arena().granule(device);
    pages_of(division.parts[part], devices[part], allocations)
        .rounded_to(granule)
        .for_each_run([&](ByteRange run) {
          for (Offset at = run.begin; at < run.end; at += granule) last_uses_[device][at] = clock_;
        });
  }
}

Region Pager::choose_victims(std::size_t device, const Region& pinned, Offset wanted) const {
  const Arena& arena = memory_.arena();
  const Offset granule = arena.granule(device);
  const Region backed = arena.backed(device);
  std::vector<std::pair<std::uint64_t, ByteRange>> candidates;
  (backed - pinned).for_each_run([&](ByteRange run) {
    for (Offset at = round_down(run.begin, granule); at < run.end; at += granule) {
      const auto used = last_uses_[device].find(at);
      for (const ByteRange pages :
           executor_.device_at(device_place(device))
               ->releasable({std::max(at, run.begin), std::min(at + granule, run.end)}))
        candidates.emplace_back(used == last_uses_[device].end() ? 0 : used->second, pages);
    }
  });
  std::ranges::sort(candidates, {}, [](const auto& candidate) {
    return std::pair(candidate.first, candidate.second.begin);
  });

  std::vector<ByteRange> victims;
  for (const auto& [last_use, pages] : candidates) {
    if (wanted <= 0) break;
    victims.push_back(pages);
    wanted -= pages.size();
  }
  return Region::union_of(std::move(victims));
}

void Pager::save(const SharedAllocation& allocation, const Tracker::Holdings& sources,
                 Tracker after) {
  Plan plan{.written = {Region()}};
  for (const auto& [device, bytes] : sources) {
    if (bytes.empty()) continue;
    memory_.snapshots().insist(*allocation);
    plan.transfers.push_back(transfer_of(0, device, Place::host, bytes));
    after.record_copy(Place::host, bytes);
  }
  plan.after = {std::make_shared<const Tracker>(std::move(after))};
  Frontier unordered;
  executor_.run(plan, {&allocation, 1}, {unordered, false}, {}, {.by_bytes = true});
}

void Pager::copy_to_host(const SharedAllocation& allocation, const Region& bytes) {
  const Tracker& tracker = *allocation->tracker;
  save(allocation, tracker.sources(bytes - tracker.held_by(Place::host), Place::host).copies,
       tracker);
}

Frontier Pager::write_back(Place device, const Region& pages, bool loses_them) {
  const auto cause = executor_.report().because("eviction");
  Frontier users = kernels_[device_index(device)].by_pages.latest(pages);
  for (const auto& [base, allocation] : memory_.all()) {
    if (allocation->kind != MemoryKind::device) continue;
    const Region lost = pages.shifted(memory_.arena().base(0) - base) & allocation->bounds.padded;
    if (lost.empty()) continue;
    Tracker after = *allocation->tracker;
    const Region only_here = after.forget(device, lost);
    executor_.report().evicted[device_index(device)] += only_here.size();
    if (loses_them)
      save(allocation, {{device, only_here}}, std::move(after));
    else if (!only_here.empty())
      save(allocation, {{device, only_here}}, *allocation->tracker);
    users.add(allocation->replica(device).users(lost));
  }
  return users;
}

void Pager::note_wave(Place device, const Region& pages) {
  Frontier earlier;
  for (const LaneKind kind : {LaneKind::compute, LaneKind::border})
    earlier.add(executor_.device_at(device)->queue(kind).mark());
  Kernels& kernels = kernels_[device_index(device)];
  if (kernels.unmarked)
    kernels.by_pages.record(*kernels.unmarked, std::move(earlier));
  else
    kernels.by_pages = RecentUses(std::move(earlier));
  kernels.unmarked = pages;
}

void Pager::make_room(const Division& division, std::span<const Place> devices,
                      Allocations allocations, bool follows_wave) {
  Arena& arena = memory_.arena();
  memory_.scatter_all();
  executor_.scratch().retire_device_memory().wait();
  executor_.scratch().collect();
  arena.release_idle_pages();
  if (!follows_wave)
    for (Kernels& kernels : kernels_) kernels.unmarked.reset();
  for (unsigned part = 0; part < devices.size(); ++part)
    if (try_spill(division.parts[part], devices[part], allocations)) return;

  std::vector<Region> pinned, victims(devices.size());
  Frontier users;
  for (unsigned part = 0; part < devices.size(); ++part) {
    const Place place = devices[part];
    const std::size_t device = device_index(place);
    const Region& pages = pinned.emplace_back(pages_of(division.parts[part], place, allocations));
    note_wave(place, pages);
    const Offset excess = (arena.backed(device) | pages).size() +
                          merge_bytes(division, part, place) - arena.limit(device);
    if (excess > 0) {
      victims[part] = choose_victims(device, pages, excess);
      // The rest shares mappings with what is pinned, which then has to go too and come back.
      if (victims[part].size() < excess) victims[part] = arena.backed(device);
      log(Topic::transfers, "{} evicts {} bytes", to_string(place), victims[part].size());
      users.add(write_back(place, victims[part], true));
    }
    Device& holder = *executor_.device_at(place);
    const bool overlaps = &holder.queue(LaneKind::download) != &holder.queue(LaneKind::upload);
    const Offset soon =
        excess + std::min(waves_saved_ahead * pages.size(), arena.limit(device) / 2);
    if (follows_wave && overlaps && soon > 0)
      write_back(place, choose_victims(device, pages, soon) - victims[part], false);
  }
  users.wait();

  for (unsigned part = 0; part < devices.size(); ++part)
    arena.evict(device_index(devices[part]), victims[part]);
  for (unsigned part = 0; part < devices.size(); ++part) {
    const std::size_t device = device_index(devices[part]);
    if (has_memory_for([&] { arena.back_pages(device, pinned[part]); })) continue;
    // Others have taken some of its memory since the program began.
    const Region everything = arena.backed(device);
    write_back(devices[part], everything, true).wait();
    arena.evict(device, everything);
    arena.back_pages(device, pinned[part]);
  }
}

bool Pager::try_spill(const Part& part, Place place, Allocations allocations) {
  Arena& arena = memory_.arena();
  const std::size_t device = device_index(place);
  const Region pages = pages_of(part, place, allocations);
  const bool spills = pages.size() > arena.limit(device);
  std::vector<ByteRange> mappings;
  (spills ? arena.backed(device) - pages : arena.spilled(device)).for_each_run([&](ByteRange run) {
    std::ranges::copy(executor_.device_at(place)->releasable(run), std::back_inserter(mappings));
  });
  if (!spills && mappings.empty()) return false;
  const Region victims = Region::union_of(std::move(mappings));
  note_wave(place, pages);
  write_back(place, victims, true).wait();
  arena.evict(device, victims);
  if (!spills) return false;
  log(Topic::reasons, "{} uses the host's memory for a launch that does not fit", to_string(place));
  arena.spill(device, pages);
  return true;
}

} // namespace mekong
