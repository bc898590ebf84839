#include "runtime/planner/footprint.h"

#include "runtime/regions/lattice.h"

#include <algorithm>

namespace mekong {
namespace {

// Beyond these, planning one access would cost more than moving its whole allocation.
constexpr std::size_t max_pieces = 1 << 17;
constexpr std::size_t max_calls = 1 << 24;

/// Whether an access was reported at all, and whether any of it lay in its allocation.
struct Reach {
  bool reported = false, inside = false;
};

/// Collects the footprint of one partition.
class Collector final : public FootprintSink {
public:
  Collector(const BoundLaunch& launch, std::vector<Reach>& reach) : launch_(launch), reach_(reach) {
    accesses_.reserve(launch.model->access_count);
    for (unsigned access = 0; access < launch.model->access_count; ++access) {
      const auto allocation = binding_of(access).allocation;
      const ByteRange bounds = allocation ? launch.allocations[*allocation].padded : ByteRange{};
      accesses_.push_back({LatticeUnion(bounds), LatticeUnion(bounds)});
    }
  }

  bool touch(unsigned access, bool certain, long long offset, const Repeat* repeats,
             unsigned rank) override {
    const Binding& binding = binding_of(access);
    Collected& collected = accesses_[access];
    if (!binding.allocation || collected.anywhere) return false;
    LatticeUnion& target = certain ? collected.certain : collected.possible;
    if (rank > max_rank || ++collected.calls > max_calls || target.pieces() > max_pieces) {
      touch_anywhere(access);
      return false;
    }
    reach_[access].reported = true;
    target.add({binding.offset + offset, launch_.model->accesses[access].width, {repeats, rank}});
    return true;
  }

  void touch_anywhere(unsigned access) override { accesses_[access].anywhere = true; }

  bool value_range(unsigned, long long&, long long&) override { return false; }

  std::vector<Use> finish() {
    struct Pieces {
      std::vector<Region> reads, possible_writes, certain_writes;
    };
    std::vector<Pieces> pieces(launch_.allocations.size());
    for (unsigned access = 0; access < accesses_.size(); ++access) {
      const auto allocation = binding_of(access).allocation;
      if (!allocation) continue;
      Collected& collected = accesses_[access];
      auto [certain, exact] = collected.certain.finish();
      Region possible = collected.possible.finish().region;
      if (collected.anywhere) possible |= launch_.allocations[*allocation].payload;
      reach_[access].inside |= !certain.empty() || !possible.empty();

      Pieces& target = pieces[*allocation];
      const AccessKind kind = launch_.model->accesses[access].kind;
      if (kind == AccessKind::write && exact)
        target.certain_writes.push_back(std::move(certain));
      else
        possible |= certain;
      if (kind != AccessKind::read && kind != AccessKind::write) target.reads.push_back(possible);
      (kind == AccessKind::read ? target.reads : target.possible_writes)
          .push_back(std::move(possible));
    }

    std::vector<Use> uses;
    uses.reserve(pieces.size());
    for (Pieces& of_allocation : pieces) {
      const Region possible = Region::union_of(std::move(of_allocation.possible_writes));
      const Region certain = Region::union_of(std::move(of_allocation.certain_writes));
      Use& use = uses.emplace_back(
          Use{Region::union_of(std::move(of_allocation.reads)), possible | certain});
      use.needs |= possible - certain;
    }
    return uses;
  }

private:
  struct Collected {
    LatticeUnion certain, possible;
    std::size_t calls = 0;
    bool anywhere = false;
  };

  const Binding& binding_of(unsigned access) const {
    return launch_.bindings[launch_.model->accesses[access].buffer];
  }

  const BoundLaunch& launch_;
  std::vector<Reach>& reach_;
  std::vector<Collected> accesses_;
};

/// Derives what the parts do together.
void summarise(Division& division, std::size_t allocation_count) {
  for (unsigned allocation = 0; allocation < allocation_count; ++allocation) {
    std::vector<Region> writes, touched;
    Offset written_bytes = 0, touched_bytes = 0;
    for (const Part& part : division.parts) {
      const Use& use = part.uses[allocation];
      written_bytes += writes.emplace_back(use.writes).size();
      touched_bytes += touched.emplace_back(use.needs | use.writes).size();
    }
    if (division.writes.emplace_back(Region::union_of(std::move(writes))).size() != written_bytes)
      division.contested = allocation;
    const Offset distinct = Region::union_of(std::move(touched)).size();
    division.distinct_bytes += distinct;
    division.replicated_bytes += touched_bytes - distinct;
  }
}

} // namespace

std::size_t Division::complexity() const {
  std::size_t total = 0;
  for (const Part& part : parts)
    for (const Use& use : part.uses) total += 1 + use.needs.complexity() + use.writes.complexity();
  return total;
}

Partition whole_grid(const Dimensions& grid) {
  return {{0, 0, 0}, {grid[0], grid[1], grid[2]}, {grid[0], grid[1], grid[2]}};
}

std::vector<Partition> equal_ranges(const Dimensions& grid, unsigned axis, unsigned count) {
  std::vector<Partition> ranges(count, whole_grid(grid));
  for (std::uint64_t i = 0; i < count; ++i) {
    ranges[i].first[axis] = i * grid[axis] / count;
    ranges[i].end[axis] = (i + 1) * grid[axis] / count;
  }
  return ranges;
}

Division divide(const BoundLaunch& launch, std::span<const Partition> partitions) {
  Division division;
  std::vector<Reach> reach(launch.model->access_count);
  for (const Partition& partition : partitions) {
    Collector collector(launch, reach);
    const auto [x, y, z] = launch.block;
    launch.model->footprint({partition, {x, y, z}, launch.arguments}, collector);
    division.parts.push_back({partition, collector.finish()});
  }
  for (unsigned access = 0; access < reach.size(); ++access)
    if (reach[access].reported && !reach[access].inside) division.stray_access = access;
  summarise(division, launch.allocations.size());
  return division;
}

Division divide_blindly(const BoundLaunch& launch, std::span<const Partition> partitions,
                        bool writes) {
  std::vector<Use> uses;
  uses.reserve(launch.allocations.size());
  for (const AllocationBounds& bounds : launch.allocations)
    uses.push_back({bounds.padded, writes ? bounds.padded : ByteRange{}});
  Division division;
  for (const Partition& partition : partitions) division.parts.push_back({partition, uses});
  summarise(division, uses.size());
  return division;
}

} // namespace mekong
