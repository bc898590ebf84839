#include "runtime/memory/host_views.h"

#include "runtime/coherence/page_placement.h"

#include <algorithm>
#include <numeric>

namespace mekong {
namespace {

/// The copies of an allocation claim its whole size in the arena, which the program may need.
constexpr Offset lent_share = 16;

SharedAllocation new_view(Allocation& original, MemoryKind kind, Place holder) {
  Tracker tracker;
  tracker.record_copy(holder, original.bounds.padded);
  auto view = std::make_shared<Allocation>(Allocation{
      kind, original.base, original.bounds, std::make_shared<const Tracker>(std::move(tracker))});
  view->original = &original;
  view->usage.bytes = original.usage.bytes;
  return view;
}

constexpr Offset claim_alignment = AllocationBounds().alignment;

/// With room for its copies to be aligned as the memory itself is.
Offset claim_for(const Allocation& view) {
  return round_up(view.bounds.padded.end, claim_alignment) + claim_alignment;
}

} // namespace

bool HostViews::can_lend() const {
  return devices_.size() > 1 && !devices_.front()->communicator();
}

void HostViews::announce(const Allocation& view) {
  for (std::size_t device = 1; device < devices_.size(); ++device)
    if (const Address begin = view.replicas[device].base)
      devices_[device]->note_allocation(begin, view.bounds.padded.end);
}

SharedAllocation HostViews::lend_from_arena(Allocation& original) {
  if (!can_lend() || lent_share * original.bounds.padded.end > arena_.capacity()) return nullptr;
  SharedAllocation view = new_view(original, MemoryKind::device, Place::home);
  Offset offset = 0;
  try {
    offset = arena_.claim(claim_for(*view)) + Offset(original.base % claim_alignment);
  } catch (const Error&) {
    return nullptr;
  }
  view->base = arena_.base(0) + offset;
  view->bounds.is_lent = true;
  // Registered memory may begin anywhere, and merges find elements by their offsets.
  view->bounds.alignment = std::gcd(view->bounds.alignment, Offset(original.base));
  // Described devices share one memory, and merge nothing.
  for (std::size_t device = 0; device < devices_.size(); ++device)
    view->replicas.push_back({device == 0 || devices_[device]->simulator()
                                  ? original.base
                                  : arena_.base(device) + offset});
  announce(*view);
  return view;
}

SharedAllocation HostViews::view_of(Allocation& original, bool should_lend) {
  if (should_lend && !original.lent_view) original.lent_view = lend_from_arena(original);
  if (should_lend && original.lent_view) return original.lent_view;
  if (!original.in_place_view && devices_.front()->traits().kind == DeviceKind::gpu) {
    original.in_place_view = new_view(original, original.kind, Place::host);
    original.in_place_view->replicas.assign(devices_.size(), {original.base});
    // Pinned memory crosses the bus for every launch, as if the host had just written it.
    if (!original.pages) original.in_place_view->usage.written_at = ~std::uint64_t{0};
  }
  return original.in_place_view;
}

void HostViews::add_instances(Allocation& variable, std::span<const Address> addresses) {
  Device& home = *devices_.front();
  if (!can_lend() || (home.traits().kind == DeviceKind::gpu && !home.managed_memory())) return;
  const SharedAllocation view = new_view(variable, MemoryKind::symbol, Place::home);
  view->bounds.is_lent = true;
  for (const Address address : addresses) {
    view->replicas.push_back({address});
    view->bounds.alignment = std::gcd(view->bounds.alignment, Offset(address));
  }
  announce(*view);
  variable.lent_view = view;
}

void HostViews::drop(Allocation& original) {
  for (SharedAllocation* slot : {&original.in_place_view, &original.lent_view}) {
    const SharedAllocation view = std::exchange(*slot, nullptr);
    if (!view) continue;
    view->freed = true;
    for (std::size_t device = 1; device < devices_.size() && view->bounds.is_lent; ++device)
      devices_[device]->forget_allocation(view->replicas[device].base);
    if (view->kind != MemoryKind::device) continue;
    const Offset offset = round_down(Offset(view->base - arena_.base(0)), claim_alignment);
    arena_.give_back({offset, offset + claim_for(*view)});
  }
}

void leave_in_place(Plan& plan, std::span<const SharedAllocation> allocations) {
  for (Plan& turn : plan.turns) leave_in_place(turn, allocations);
  for (unsigned index = 0; index < allocations.size(); ++index) {
    const Allocation& view = *allocations[index];
    if (!view.original) continue;
    std::erase_if(plan.transfers, [&](const Transfer& of) { return of.to.allocation == index; });
    // Nothing but migrating pages stays on a device beyond the launch.
    if (view.bounds.is_lent || !view.original->pages) plan.after[index] = view.tracker;
    if (view.bounds.is_lent) continue;
    std::erase_if(plan.merges, [&](const Merge& of) { return of.allocation == index; });
    std::erase_if(plan.residencies,
                  [&](const Residency& of) { return of.site.allocation == index; });
  }
}

void refuse_if_wasteful(Division& division, const BoundLaunch& launch,
                        std::span<const SharedAllocation> allocations) {
  if (division.parts.size() == 1) return;
  for (unsigned index = 0; index < allocations.size() && division.obstacle.empty(); ++index) {
    const Allocation& view = *allocations[index];
    if (!view.original || !view.original->pages || view.bounds.is_lent) continue;
    std::vector<DeviceUse> uses;
    uses.reserve(division.parts.size());
    for (const Part& part : division.parts)
      uses.push_back({device_place(uses.size()), part.uses[index].needs, part.uses[index].writes});
    if (!shares_written_pages(uses)) continue;
    const auto named =
        std::ranges::find(launch.bindings, std::optional(index), &Binding::allocation);
    const std::string name =
        named == launch.bindings.end()
            ? "an array that it reaches"
            : text("'{}'", launch.model->buffers[named - launch.bindings.begin()].name);
    division.obstacle = name + " is managed memory, and the devices would write to the same pages";
  }
}

} // namespace mekong
