#include "runtime/execute/prefetcher.h"

#include "runtime/devices/managed_memory.h"
#include "runtime/lower/copy_planner.h"

#include <algorithm>
#include <ranges>

namespace mekong {
namespace {

/// Parameters and results, which the host is likely to touch whenever it may. A needless prefetch
/// of so little costs less than the fault that a missing one does.
constexpr Offset max_small_bytes = 64 << 10;

void for_each_range(const Allocation& allocation, const Region& bytes,
                    const std::function<void(ByteRange)>& visit) {
  bytes.shifted(static_cast<Offset>(allocation.base)).for_each_run(visit);
}

bool only_stores_to(const BoundLaunch& launch, std::size_t allocation) {
  const KernelModel& model = *launch.model;
  return !launch.alternatives &&
         std::none_of(model.accesses, model.accesses + model.access_count,
                      [&](const Access& access) {
                        return access.kind != AccessKind::write &&
                               launch.bindings[access.buffer].allocation == allocation;
                      });
}

} // namespace

ManagedMemory& Prefetcher::memory_of(Place place) const {
  return *executor_.device_at(place == Place::host ? Place::home : place)->managed_memory();
}

Queue& Prefetcher::queue_after(const Frontier& earlier, Place device) {
  Queue& queue = executor_.device_at(device)->compute_queue();
  queue.await(earlier);
  return queue;
}

PagePlacement& Prefetcher::placement_of(Allocation& allocation) {
  PagePlacement& placement = allocation.pages->placement;
  const std::uint64_t now = scheduler_.waits();
  if (std::exchange(allocation.pages->waits, now) != now &&
      allocation.bounds.payload.size() <= max_small_bytes)
    placement.note_host_access(allocation.bounds.padded);
  return placement;
}

void Prefetcher::submit(const PagePlacement::Steps& steps, Allocation& allocation, Frontier& stream,
                        Queue* direct) {
  for (const auto& [advice, place, pages] : steps.advice)
    for_each_range(allocation, pages, [&](ByteRange range) {
      memory_of(place).advise(range, advice, place == Place::host);
    });
  // The driver may keep its caller for a while, and the home device's may be the program's thread.
  for (const auto& [from, to, pages] : steps.prefetches | std::views::reverse) {
    const Place device = direct || (to == Place::host && from == to) ? Place::home
                         : to == Place::host                         ? from
                                                                     : to;
    Queue& queue = direct ? *direct : queue_after(stream, device);
    Allocation& named = allocation.in_place_view ? *allocation.in_place_view : allocation;
    const auto span =
        from == to ? Report::Span() : report_.moving(queue, named, from, to, pages.size());
    for_each_range(allocation, pages, [&](ByteRange range) {
      memory_of(device).prefetch(queue, range, executor_.device_at(from), executor_.device_at(to));
    });
    report_.count_bytes(from, to, pages.size());
    memory_.managed_totals().prefetched += pages.size();
  }
  for (const auto& [user, holder, bytes] : steps.remote_accesses) {
    const auto base = static_cast<Offset>(allocation.base);
    memory_of(user).note_remote_access(queue_after(stream, user), {base, base + bytes},
                                       executor_.device_at(holder));
    memory_.managed_totals().remote += bytes;
  }
  if (steps.prefetches.empty()) return;
  allocation.pages->count();
  const auto leaves_home = [](const PagePlacement::Prefetch& of) { return of.to > Place::home; };
  if (std::ranges::none_of(steps.prefetches, leaves_home) ||
      std::exchange(allocation.pages->is_spread, true))
    return;
  if (spread_.size() == spread_.capacity())
    std::erase_if(spread_, [](const SharedAllocation& of) { return of->freed; });
  spread_.push_back(memory_.find(allocation.base));
}

/// The advice that has spread them would leave the home device to use them remotely.
void Prefetcher::gather(Frontier& stream, const std::map<Address, SharedAllocation>* only) {
  for (const SharedAllocation& allocation : std::exchange(spread_, {})) {
    if (allocation->freed) continue;
    if (only && !only->contains(allocation->base)) {
      spread_.push_back(allocation);
      continue;
    }
    allocation->pages->is_spread = false;
    const Region pages = allocation->pages->placement.on_devices();
    uses_ = {{Place::home, pages, pages}};
    place(*allocation, stream);
    if (!allocation->in_place_view) continue;
    Tracker tracker = *allocation->in_place_view->tracker;
    tracker.record_write(Place::home, pages);
    allocation->in_place_view->tracker = std::make_shared<const Tracker>(std::move(tracker));
  }
}

void Prefetcher::fetch_copies(const SharedAllocation& view, Frontier& stream) {
  Plan plan;
  for (const auto& [device, needs, writes] : uses_) {
    if (device == Place::home || needs.empty()) continue;
    plan.transfers.push_back(transfer_of(0, Place::host, device, needs));
    plan.transfers.back().from.allocation = 1;
  }
  if (plan.transfers.empty()) return;
  plan.written.resize(2);
  plan.after = {view->tracker, nullptr};
  // The home device's replica is that same memory, which launches of other streams may be writing.
  Replica& in_place = view->replica(Place::home);
  const SharedAllocation ends[] = {view, std::make_shared<Allocation>(Allocation{
                                             .kind = view->original->kind,
                                             .base = in_place.base,
                                             .host = Replica{in_place.base, in_place.writes()}})};
  executor_.run(plan, ends, {stream, true});
  for (const Fence fence : ends[1]->host->reads()) in_place.record(fence, false);
}

void Prefetcher::place(Allocation& allocation, Frontier& stream) {
  // Pages that do not fit would only evict each other before the kernel gets to them.
  const auto fits = [&](const DeviceUse& use) {
    return std::max(use.needs.size(), use.writes.size()) <
           executor_.device_at(use.device)->traits().memory_bytes;
  };
  if (std::ranges::all_of(uses_, fits))
    submit(placement_of(allocation).place(uses_), allocation, stream);
}

void Prefetcher::before_launch(const BoundLaunch& launch, const Plan& plan,
                               const Division& division, Allocations allocations,
                               Frontier& stream) {
  for (std::size_t index = 0; index < allocations.size(); ++index) {
    const SharedAllocation& view = allocations[index];
    if (!view->original || !(view->bounds.is_lent || view->original->pages)) continue;
    uses_.clear();
    // In place, a store that may not happen needs nothing of the old contents.
    const bool needs_nothing = !view->bounds.is_lent && only_stores_to(launch, index);
    for (std::size_t part = 0; part < division.parts.size(); ++part) {
      const Use& use = division.parts[part].uses[index];
      uses_.push_back(
          {plan.launches[part].device, needs_nothing ? Region() : use.needs, use.writes});
    }
    if (view->bounds.is_lent) {
      fetch_copies(view, stream);
      uses_.resize(1);
    }
    if (view->original->pages) place(*view->original, stream);
  }
}

void Prefetcher::advise(Allocation& allocation, ByteRange bytes, cudaMemoryAdvise advice,
                        bool names_host) {
  if (!allocation.pages) return;
  PagePlacement& placement = allocation.pages->placement;
  std::size_t devices = 1;
  switch (advice) {
  case cudaMemAdviseSetReadMostly:
  case cudaMemAdviseUnsetReadMostly:
    placement.set_read_mostly(bytes, advice == cudaMemAdviseSetReadMostly);
    break;
  case cudaMemAdviseSetPreferredLocation:
  case cudaMemAdviseUnsetPreferredLocation:
    placement.set_preferred(bytes, advice == cudaMemAdviseSetPreferredLocation && names_host);
    break;
  default:
    if (!names_host && scheduler_.may_split()) devices = devices_.size();
  }
  for (std::size_t device = 0; device < devices; ++device)
    for_each_range(allocation, bytes, [&](ByteRange range) {
      memory_of(device_place(device)).advise(range, advice, names_host);
    });
}

void Prefetcher::prefetch(Allocation& allocation, ByteRange bytes, bool to_host, Order order) {
  const auto [stream, direct] = order;
  const auto cause = report_.because("cudaMemPrefetchAsync");
  PagePlacement& placement = placement_of(allocation);
  const PagePlacement::Steps steps =
      to_host || direct || !scheduler_.may_split()
          ? placement.gather(bytes, to_host ? Place::host : Place::home)
          : placement.spread(bytes, devices_.size(), true);
  submit(steps, allocation, stream, direct);
  if (direct) return;
  for (const auto& [from, to, pages] : steps.prefetches) {
    const Place device = to != Place::host ? to : from != Place::host ? from : Place::home;
    stream.add(executor_.device_at(device)->compute_queue().mark());
  }
}

void Prefetcher::on_holders(Allocation& allocation, const Region& bytes, bool writes,
                            Frontier& stream, const Work& work) {
  PagePlacement& placement = placement_of(allocation);
  if (writes)
    submit(placement.spread(bytes, scheduler_.may_split() ? devices_.size() : 1, false), allocation,
           stream);
  const Frontier earlier = stream;
  for (const auto& [device, held] : placement.holders_of(bytes)) {
    Queue& queue = queue_after(earlier, device);
    work(device, queue, held);
    stream.add(queue.mark());
    if (writes) placement.note_write(device, held);
  }
}

void Prefetcher::copy(const Located& target, const Located& source, const Shape& shape,
                      Order order) {
  const auto [stream, direct] = order;
  const auto cause = report_.because("cudaMemcpy");
  const auto copy_on = [&](Place device, Queue& queue, const BoxCopy& box) {
    const Place from = source.allocation->pages ? device : Place::host;
    const Place to = target.allocation->pages ? device : Place::host;
    const auto span = report_.moving(queue, *target.allocation, from, to, box.shape.bytes());
    queue.copy({executor_.device_at(from), source.allocation->base},
               {executor_.device_at(to), target.allocation->base}, {&box, 1});
    report_.count_bytes(from, to, box.shape.bytes());
  };
  const BoxCopy box = flattened({shape, source.layout, target.layout});
  if (direct) return copy_on(Place::home, *direct, box);
  if (box.shape.rows > 1) {
    Queue& queue = queue_after(stream, Place::home);
    copy_on(Place::home, queue, box);
    stream.add(queue.mark());
    return;
  }
  const bool writes = target.allocation->pages != nullptr;
  const Offset start = (writes ? box.to : box.from).offset;
  on_holders(*(writes ? target : source).allocation, {start, start + shape.bytes()}, writes, stream,
             [&](Place device, Queue& queue, const Region& held) {
               held.shifted(-start).for_each_run([&](ByteRange run) {
                 copy_on(
                     device, queue,
                     {{run.size()}, {box.from.offset + run.begin}, {box.to.offset + run.begin}});
               });
             });
}

void Prefetcher::fill(const Located& target, std::uint8_t value, const Shape& shape, Order order) {
  const auto [stream, direct] = order;
  const auto cause = report_.because("cudaMemset");
  const auto fill_on = [&](Place device, Queue& queue, const Region& bytes) {
    const std::vector<Box> boxes = bytes.boxes();
    const auto span =
        report_.working(queue, Report::Step::fill, *target.allocation, device, device, boxes);
    queue.fill({executor_.device_at(device), target.allocation->base}, value, boxes);
  };
  const Region bytes(Box{shape, target.layout});
  if (direct) return fill_on(Place::home, *direct, bytes);
  on_holders(*target.allocation, bytes, true, stream, fill_on);
}

} // namespace mekong
