#include "runtime/launch/footprints.h"

#include <algorithm>

namespace mekong {
namespace {

/// A large linked structure must not empty the cache of graphs at every launch.
constexpr std::size_t pointers_in_a_weight = 16;

/// Whether the integers, such as a histogram's samples, can only index tables that take less time
/// to copy to every device than they would take to scan.
bool outweighs_tables(const BoundLaunch& launch, unsigned allocation, const Integers& integers) {
  constexpr Offset small_bytes = 64 << 10;
  if (integers.bytes.size() <= small_bytes) return false;
  Offset others = -launch.allocations[allocation].payload.size();
  for (const AllocationBounds& bounds : launch.allocations) others += bounds.payload.size();
  return launch.allocations.size() > 1 && others <= small_bytes;
}

} // namespace

Footprints::Footprints(BoundMemory bound, const AddressSpace& memory, bool are_blind)
    : memory_(std::move(bound)), are_blind_(are_blind || !memory_.launch.model),
      memory_generation_(memory.generation()) {
  usage_.reserve(allocations().size());
  for (const SharedAllocation& allocation : allocations()) usage_.push_back(&allocation->usage);
  if (memory_.launch.alternatives)
    for (const std::vector<StoredPointer>& pointers : *memory_.launch.alternatives)
      weight_of_pointers_ += pointers.size() / pointers_in_a_weight;
}

bool Footprints::is_current(const AddressSpace& memory) const {
  // Any new allocation may be the one that an unknown pointer means.
  if (!obstacle().empty()) return memory_generation_ == memory.generation();
  if (std::ranges::any_of(textures(), [](const auto& of) { return of && of->copies.empty(); }))
    return false;
  return std::ranges::none_of(allocations(), &Allocation::freed) &&
         std::ranges::none_of(host_allocations(), &Allocation::freed);
}

const Division& Footprints::division(const Cut& cut) {
  if (const auto found = divisions_.find(cut); found != divisions_.end()) return found->second;
  const BoundLaunch& launch = bound();
  const std::vector<Partition> partitions = partitions_of(launch.grid, cut);
  std::span<const Region> all_writes;
  if (cut.margin > 0) all_writes = divisions_.at({cut.borders}).writes;
  Division division = are_blind_
                          ? divide_blindly(launch, partitions, launch.model == nullptr, cut.owners)
                          : divide(launch, partitions, all_writes, cut.owners);
  if (launch.fills_gaps && uses_host_memory()) refuse_if_wasteful(division, launch, allocations());
  versions_.clear();
  weight_of_divisions_ += division.complexity();
  // A search may have been interrupted for a launch that has evaluated the same cut.
  return divisions_.try_emplace(cut, std::move(division)).first->second;
}

const Division& Footprints::whole(const void* const* arguments) {
  if (whole_) return *whole_;
  BoundLaunch launch = bound();
  launch.arguments = arguments;
  launch.values = {};
  const Partition all = whole_grid(launch.grid);
  return whole_.emplace(launch.model ? divide(launch, {&all, 1})
                                     : divide_blindly(launch, {&all, 1}, true));
}

ValueSource Footprints::values_from(ValueReader& reader, bool insists) const {
  return [this, &reader, insists](unsigned index,
                                  const Integers& integers) -> std::optional<ValueRange> {
    if (!insists && outweighs_tables(bound(), index, integers)) return std::nullopt;
    return reader.range_of(allocations()[index], integers, insists);
  };
}

bool Footprints::readings_hold(ValueReader& values) {
  const auto version = [](const SharedAllocation& of) { return of->values.version(); };
  if (std::ranges::equal(versions_, allocations(), {}, {}, version)) return true;
  versions_.clear();
  bool are_final = true;
  for (const auto& [cut, division] : divisions_)
    for (const auto& [allocation, integers, range] : division.readings) {
      if (outweighs_tables(bound(), allocation, integers)) continue;
      if (values.range_of(allocations()[allocation], integers) != range) return false;
      are_final &= range || !allocations()[allocation]->values.is_biding_its_time();
    }
  if (are_final) std::ranges::transform(allocations(), std::back_inserter(versions_), version);
  return true;
}

std::vector<SharedTracker> Footprints::trackers() const {
  std::vector<SharedTracker> trackers;
  trackers.reserve(allocations().size());
  for (const SharedAllocation& allocation : allocations()) trackers.push_back(allocation->tracker);
  return trackers;
}

} // namespace mekong
