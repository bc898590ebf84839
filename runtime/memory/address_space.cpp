#include "runtime/memory/address_space.h"

#include "runtime/devices/fresh_memory.h"
#include "runtime/devices/simulator.h"

#include "runtime/devices/managed_memory.h"
#include "runtime/support/error.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace mekong {
namespace {

/// Also the padding on either side: real programs read just past an array, and pass `a - 1`.
constexpr Offset alignment = 512;
/// Of the host's memory: for uploads that wait, and for data that the devices have no room for.
constexpr Offset snapshot_share = 4, overflow_share = 2;

/// Addresses on either side that belong to nobody, so that a pointer some rows outside of an array
/// is seen to be unknown rather than taken for one into its neighbour. They cost no memory.
Offset gap_around(const AllocationBounds& bounds) {
  return round_down(bounds.payload.size() / 8, alignment);
}

Address base_on(std::size_t device, const Allocation& allocation) {
  return allocation.tracker ? allocation.replicas[device].base : allocation.base;
}

/// Host memory starts as zero, like the fresh pages that programs get from CUDA and rely on.
void* allocate_zeros(Device& home, Offset bytes) {
  void* const memory = home.allocate_host(bytes);
  const bool is_fresh = home.traits().kind == DeviceKind::gpu && bytes >= min_fresh_bytes;
  const Simulator::Pause pause(is_fresh ? home.simulator() : nullptr);
  if (!is_fresh || home.simulator()) std::memset(memory, 0, bytes);
  return memory;
}

} // namespace

AddressSpace::AddressSpace(const Devices& devices, std::optional<Offset> cap, Offset host_bytes)
    : devices_(devices), arena_(devices, cap, host_bytes / overflow_share),
      snapshots_(*devices.front(), host_bytes / snapshot_share) {}

SharedAllocation AddressSpace::allocate(MemoryKind kind, std::size_t bytes) {
  const Offset available = arena_.allocatable() - (kind == MemoryKind::device ? device_bytes_ : 0);
  require(bytes <= static_cast<std::size_t>(available), cudaErrorMemoryAllocation);
  const auto migrates = [](const auto& device) { return device->managed_memory() != nullptr; };
  if (kind == MemoryKind::managed && std::ranges::all_of(devices_, migrates))
    return allocate_migrating(bytes);
  const Offset end = alignment + bytes;
  Allocation allocation{.kind = kind,
                        .bounds = {{0, round_up(end, alignment) + alignment}, {alignment, end}}};
  const Offset padded = allocation.bounds.padded.size();
  if (kind != MemoryKind::device) {
    allocation.base = reinterpret_cast<Address>(allocate_zeros(*devices_.front(), padded));
    return add(std::move(allocation));
  }

  const Offset gap = gap_around(allocation.bounds);
  allocation.spacing = round_down(arena_.spacing(device_allocations_), alignment);
  const Offset offset = arena_.claim(padded + 2 * gap + allocation.spacing) + gap;
  ++device_allocations_;
  allocation.base = arena_.base(0) + offset;
  allocation.tracker = std::make_shared<const Tracker>();
  for (std::size_t device = 0; device < devices_.size(); ++device)
    allocation.replicas.push_back({arena_.base(device) + offset});
  device_bytes_ += bytes;
  return add(std::move(allocation));
}

SharedAllocation AddressSpace::allocate_migrating(Offset bytes) {
  // Where the data starts with a page, round shares of it have no page in common.
  constexpr Offset page = PagePlacement::page_bytes;
  const Offset begin = bytes < page ? alignment : page, end = begin + bytes;
  const Offset padded = round_up(end + alignment, page);
  const bool maps_peers = std::ranges::all_of(
      devices_, [](const auto& device) { return device->managed_memory()->maps_peers(); });
  void* const memory = devices_.front()->managed_memory()->allocate(padded);
  return add({.kind = MemoryKind::managed,
              .base = reinterpret_cast<Address>(memory),
              .bounds = {.padded = {0, padded}, .payload = {begin, end}, .migrates = true},
              .pages = std::make_shared<ManagedPages>(PagePlacement({begin, end}, maps_peers),
                                                      managed_totals_)});
}

SharedAllocation AddressSpace::add_symbol(std::span<const Address> addresses, Offset bytes) {
  Allocation allocation{MemoryKind::symbol, addresses.front(), {{0, bytes}, {0, bytes}}};
  for (const Address address : addresses) {
    allocation.replicas.push_back({address});
    allocation.bounds.alignment = std::gcd(allocation.bounds.alignment, Offset(address));
  }
  ++variables_added_;
  // An initialiser may hold addresses, and only those of the home device's image mean anything.
  Tracker tracker;
  tracker.record_copy(Place::home, {0, bytes});
  allocation.tracker = std::make_shared<const Tracker>(std::move(tracker));
  return add(std::move(allocation));
}

SharedAllocation AddressSpace::borrow(MemoryKind kind, Address base, Offset bytes) {
  borrowed_.insert(base);
  return add({kind, base, {{0, bytes}, {0, bytes}}});
}

void AddressSpace::register_host(Address base, std::size_t bytes) {
  require(base && bytes > 0 && bytes <= ~base && !arena_.contains(base));
  // Allocations do not overlap, so only the last that starts before its end can reach into it.
  if (const auto above = allocations_.lower_bound(base + bytes); above != allocations_.begin()) {
    const Allocation& below = *std::prev(above)->second;
    require(below.base + below.bounds.padded.end <= base, cudaErrorHostMemoryAlreadyRegistered);
  }
  devices_.front()->register_host(reinterpret_cast<void*>(base), bytes);
  borrow(MemoryKind::pinned, base, bytes);
}

SharedAllocation AddressSpace::add(Allocation allocation) {
  ++generation_;
  largest_ = std::max(largest_, allocation.bounds.payload.size());
  allocation.usage.bytes = allocation.bounds.payload.size();
  const Address base = allocation.base;
  const SharedAllocation added = std::make_shared<Allocation>(std::move(allocation));
  for (std::size_t device = 0; device < devices_.size(); ++device)
    if (const Address begin = base_on(device, *added))
      devices_[device]->note_allocation(begin, added->bounds.padded.end);
  if (added->tracker)
    scattered_[base] = added;
  else
    ++host_allocations_;
  return allocations_[base] = added;
}

void AddressSpace::list_as_scattered(const SharedAllocation& allocation) {
  allocation->is_gathered = false;
  for (const Fence fence : gathered_work) allocation->replica(Place::home).record(fence, true);
  scattered_[allocation->base] = allocation;
}

void AddressSpace::scatter_all() {
  for (const auto& [base, allocation] : allocations_) scatter(allocation);
}

void AddressSpace::note_gathered(Allocation& allocation) {
  allocation.is_gathered = true;
  scattered_.erase(allocation.base);
}

void AddressSpace::erase_contents(const SharedAllocation& allocation) {
  scatter(allocation);
  allocation->tracker = std::make_shared<const Tracker>();
  allocation->values.note_write(allocation->bounds.padded, Writer::program);
  snapshots_.detach(*allocation);
}

void AddressSpace::retire(const SharedAllocation& allocation) {
  erase_contents(allocation);
  scattered_.erase(allocation->base);
  allocation->is_retired = true;
}

void AddressSpace::revive(const SharedAllocation& allocation) {
  allocation->is_retired = false;
  scattered_[allocation->base] = allocation;
}

void AddressSpace::free(Allocation& allocation) {
  for (const Replica& replica : allocation.replicas) replica.users().wait();
  snapshots_.detach(allocation);
  if (allocation.kind == MemoryKind::device) {
    const Offset offset = allocation.base - arena_.base(0), gap = gap_around(allocation.bounds);
    arena_.give_back(
        {offset - gap, offset + allocation.bounds.padded.end + gap + allocation.spacing});
    --device_allocations_;
    device_bytes_ -= allocation.bounds.payload.size();
  } else if (borrowed_.erase(allocation.base)) {
    if (allocation.kind == MemoryKind::pinned)
      devices_.front()->unregister_host(reinterpret_cast<void*>(allocation.base));
  } else if (allocation.pages) {
    allocation.pages->placement.note_host_access(allocation.bounds.padded);
    allocation.pages->count();
    devices_.front()->managed_memory()->free(reinterpret_cast<void*>(allocation.base));
  } else if (allocation.kind != MemoryKind::symbol) {
    devices_.front()->free_host(reinterpret_cast<void*>(allocation.base));
  }
  for (std::size_t device = 0; device < devices_.size(); ++device)
    devices_[device]->forget_allocation(base_on(device, allocation));
  host_views_.drop(allocation);
  allocation.freed = true;
  host_allocations_ -= !allocation.tracker;
  scattered_.erase(allocation.base);
  ++generation_;
  allocations_.erase(Address{allocation.base});
}

SharedAllocation AddressSpace::find(Address address) const {
  const auto above = allocations_.upper_bound(address);
  if (above == allocations_.begin()) return nullptr;
  const SharedAllocation& allocation = std::prev(above)->second;
  return address <= allocation->base + allocation->bounds.padded.end ? allocation : nullptr;
}

std::optional<ByteRange> AddressSpace::leeway(Address pointer, const Allocation& allocation) const {
  // Variables and registered memory have no padding, so one's start may be another's end.
  const bool is_start = pointer == allocation.pointer();
  if (is_start && (pointer != allocation.base || !find(pointer - 1))) return std::nullopt;
  const Offset gap = allocation.kind == MemoryKind::device ? gap_around(allocation.bounds) : 0;
  const auto offset = static_cast<Offset>(pointer - allocation.base);
  return ByteRange{-gap - offset, allocation.bounds.padded.end + gap - offset};
}

} // namespace mekong
