#include "runtime/operations/small_gaps.h"

namespace mekong {
namespace {

/// Of the bytes beside it.
constexpr double small_gap = 1.0 / 16;
/// What a factorisation has finished of a row stays with the rest of it. Left behind, it would
/// make a triangle, which grows more costly to keep track of with each launch.
constexpr double small_gap_when_drifting = 8;

/// Gaps that are not written may have to move by themselves at each change of layout, so they must
/// be few boxes.
Region closed(const Region& bytes, double share) {
  constexpr std::size_t few_boxes = 8;
  Region wider = bytes.without_gaps(share);
  return wider.size() == bytes.size() || (wider - bytes).boxes().size() > few_boxes ? bytes : wider;
}

/// Nothing if there is no such gap, or if two parts would then write the same byte.
std::optional<std::vector<Region>> closed_writes(const Division& division, unsigned allocation,
                                                 double share) {
  std::vector<Region> writes;
  writes.reserve(division.parts.size());
  Offset bytes = 0;
  for (const Part& part : division.parts)
    bytes += writes.emplace_back(closed(part.uses[allocation].writes, share)).size();
  if (bytes == division.writes[allocation].size() || Region::union_of(writes).size() != bytes)
    return std::nullopt;
  return writes;
}

void close_gaps_in(Division& division, unsigned allocation, bool drifts) {
  std::optional<std::vector<Region>> writes;
  if (!division.writes[allocation].empty())
    writes =
        closed_writes(division, allocation,
                      drifts && division.parts.size() > 1 ? small_gap_when_drifting : small_gap);
  if (writes) division.writes[allocation] = Region::union_of(*writes);
  for (std::size_t index = 0; Part& part : division.parts) {
    Use& use = part.uses[allocation];
    const Offset touched = use.needs.size() + use.writes.size();
    use.needs = closed(use.needs, small_gap);
    if (writes) {
      Region& wider = (*writes)[index++];
      use.needs |= wider - use.writes;
      use.writes = std::move(wider);
    }
    part.untouched_bytes += use.needs.size() + use.writes.size() - touched;
  }
}

/// Whether the launch finds indices or pointers in the allocation that footprints depend on.
bool guides_footprints(unsigned allocation, const BoundLaunch& launch,
                       const std::vector<bool>& is_asked) {
  for (unsigned index = 0; index < launch.model->access_count; ++index) {
    const Access& access = launch.model->accesses[index];
    const bool loads_pointers =
        access.kind == AccessKind::read && access.number == NumberKind::pointer;
    if ((is_asked[index] || loads_pointers) &&
        launch.bindings[access.buffer].allocation == allocation)
      return true;
  }
  return false;
}

} // namespace

/// The host may use its own memory beside a kernel, so no byte of that counts as written in vain.
/// Nor do indices and pointers among written data: their values would no longer be trusted.
void close_small_gaps(Division& division, const BoundLaunch& launch,
                      std::span<const unsigned> contested, const std::vector<bool>& is_asked) {
  if (!division.shared.empty() || !division.turns.empty()) return;
  for (unsigned allocation = 0; allocation < launch.allocations.size(); ++allocation)
    if (const AllocationBounds& bounds = launch.allocations[allocation];
        !bounds.is_lent && !bounds.migrates && !std::ranges::count(contested, allocation) &&
        (division.writes[allocation].empty() || !guides_footprints(allocation, launch, is_asked)))
      close_gaps_in(division, allocation, launch.drifts);
}

} // namespace mekong
