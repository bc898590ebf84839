#include "runtime/execute/stale_pages.h"

#include <algorithm>

namespace mekong {
namespace {

/// Fewer bytes, or a smaller share of what a device has of an allocation, are not worth the wait.
constexpr Offset min_stale_bytes = 64 << 10, stale_share = 8;
/// Data that changes its layout more often will come back, and fresh pages are slow to touch.
constexpr unsigned max_releases = 2;

/// What `device` sends to others for this plan.
Region sources_on(const Plan& plan, unsigned allocation, Place device) {
  std::vector<Region> sent;
  for (const Transfer& transfer : plan.transfers)
    if (transfer.from.allocation == allocation && transfer.from.place == device)
      for (const BoxCopy& box : transfer.boxes) sent.emplace_back(Box{box.shape, box.from});
  return Region::union_of(std::move(sent));
}

/// Whether a plan is sure to get its memory. Otherwise the launch may fail, and the bytes that it
/// would have overwritten must still be there.
bool cannot_fail(const Plan& plan, std::span<const Place> devices, AddressSpace& memory,
                 const Executor& executor) {
  return plan.merges.empty() &&
         memory.device_bytes_in_use() <= memory.arena().smallest_limit() / 2 &&
         std::ranges::all_of(devices, [&](Place device) {
           return executor.device_at(device)->traits().kind == DeviceKind::cpu;
         });
}

} // namespace

void release_stale_pages(const Plan& plan, const Division& division, std::span<const Place> devices,
                         std::span<const SharedAllocation> allocations, AddressSpace& memory,
                         Executor& executor) {
  if (!plan.turns.empty()) return;
  Arena& arena = memory.arena();
  for (unsigned index = 0; index < allocations.size(); ++index) {
    Allocation& allocation = *allocations[index];
    // With an intended layout, the pages of launches that are about to follow are backed already.
    if (allocation.kind != MemoryKind::device || allocation.releases == max_releases ||
        allocation.bounds.payload.size() < min_stale_bytes || allocation.usage.intended)
      continue;
    const auto start = static_cast<Offset>(allocation.base - arena.base(0));
    bool has_released = false;
    for (std::size_t part = 0; part < devices.size(); ++part) {
      const Place place = devices[part];
      const std::size_t number = device_index(place);
      Device& device = *executor.device_at(place);
      // The pages at its ends may hold other allocations too.
      const Offset page = device.traits().page_bytes;
      const ByteRange inner{round_up(start + allocation.bounds.padded.begin, page),
                            round_down(start + allocation.bounds.padded.end, page)};
      if (inner.begin >= inner.end) continue;
      const Region backed = arena.backed(number, inner);
      const Offset enough = std::max(min_stale_bytes, backed.size() / stale_share);
      const Region& held = plan.after[index]->held_by(place);
      if (backed.size() < enough ||
          (plan.residencies.empty() && backed.size() - held.size() < enough))
        continue;

      const Use& use = division.parts[part].uses[index];
      Region stale = backed;
      const auto keeps = [&](const Region& bytes) {
        stale -= arena.pages_for(number, bytes.shifted(start));
        return stale.size() < enough;
      };
      if (keeps(held) || keeps(use.needs | use.writes) || keeps(sources_on(plan, index, place)) ||
          (!cannot_fail(plan, devices, memory, executor) &&
           keeps(allocation.tracker->held_by(place))))
        continue;
      std::vector<ByteRange> mappings;
      stale.for_each_run([&](ByteRange run) {
        std::ranges::copy(device.releasable(run), std::back_inserter(mappings));
      });
      stale = Region::union_of(std::move(mappings));
      if (stale.size() < enough) continue;

      // Any kernel may read a little beyond its own allocations.
      Frontier users = allocation.replica(place).users();
      for (const LaneKind kind : {LaneKind::compute, LaneKind::border})
        users.add(device.queue(kind).mark());
      users.wait();
      memory.scatter_all();
      Tracker remaining = *allocation.tracker;
      remaining.forget(place, stale.shifted(-start));
      allocation.tracker = std::make_shared<const Tracker>(std::move(remaining));
      log(Topic::transfers, "{} releases {} stale bytes of {:#x}", to_string(place), stale.size(),
          allocation.pointer());
      arena.evict(number, stale);
      has_released = true;
    }
    allocation.releases += has_released;
  }
}

} // namespace mekong
