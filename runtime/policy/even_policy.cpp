#include "runtime/policy/even_policy.h"

#include "runtime/lower/launch_planner.h"
#include "runtime/policy/alignment.h"

#include <algorithm>
#include <limits>

namespace mekong {
namespace {

struct Candidate {
  const Division* division;
  Cut cut;
  Offset moved = 0;  ///< Before the launch. Not counted if there is no other candidate.
  Offset merged = 0; ///< At most, after it.
};

/// A small saving is not worth the strided transfers of an inner axis, or a change of layout.
bool clearly_less(Offset a, Offset b) { return a < b - b / 8; }

bool is_negligible(Offset bytes, const Division& division) {
  constexpr Offset negligible_share = 32;
  return negligible_share * bytes <= division.distinct_bytes;
}

/// What is replicated is what would move again and again, so it settles a near tie. An inner axis
/// leaves a part of every page on every device, so it must do away with thin halos altogether.
bool beats(const Candidate& inner, const Candidate& outer) {
  const Offset by_inner = inner.moved + inner.merged, by_outer = outer.moved + outer.merged;
  if (clearly_less(by_inner, by_outer)) return true;
  return !clearly_less(by_outer, by_inner) &&
         (inner.division->replicated_bytes == 0 ||
          !is_negligible(outer.division->replicated_bytes, *outer.division)) &&
         clearly_less(inner.division->replicated_bytes, outer.division->replicated_bytes);
}

/// Whether it moves so little, now and later, that no other cut is worth evaluating.
bool is_good_enough(const Candidate& candidate) {
  const Division& division = *candidate.division;
  return is_negligible(std::max(candidate.moved, division.replicated_bytes), division);
}

/// The cuts that use more than one device: the widest first, and among those the outermost.
std::vector<Cut> possible_cuts(const Situation& situation) {
  const Dimensions& grid = situation.launch.grid;
  std::vector<Cut> cuts;
  for (unsigned axis = 0; axis < 3; ++axis)
    if (grid[axis] > 1)
      cuts.push_back(
          even_cut(grid, along(axis, std::min<unsigned>(grid[axis], situation.devices.size()))));
  std::ranges::sort(cuts, std::greater(), [](const Cut& cut) {
    const auto [x, y, z] = cut.counts();
    return std::tuple(cut.parts(), z, y);
  });
  return cuts;
}

/// The best cuts whose writes are disjoint, and that need merging.
struct Candidates {
  std::optional<Candidate> disjoint, merged;
  std::string refusal = "the grid has only one block";
};

Candidates find_candidates(const Situation& situation) {
  Candidates found;
  const std::vector<Cut> cuts = possible_cuts(situation);
  for (const Cut& cut : cuts) {
    if (found.disjoint &&
        (cut.parts() < found.disjoint->cut.parts() || is_good_enough(*found.disjoint)))
      break;
    const Division& division = situation.division(cut);
    const bool merges = !division.contributions.empty();
    if (std::string objection = objection_to(division, situation); !objection.empty()) {
      found.refusal = std::move(objection);
    } else {
      std::optional<Candidate>& best = merges ? found.merged : found.disjoint;
      // Across the layout, every part needs something of every device, which is slow to count.
      const Offset hopeless =
          best ? 2 * (best->moved + best->merged) + 8 : std::numeric_limits<Offset>::max();
      Candidate candidate{&division, cut};
      if (cuts.size() > 1)
        candidate.moved = bytes_to_fetch(division, situation.devices, situation.trackers, hopeless);
      for (const Contribution& sent : division.contributions) candidate.merged += sent.bytes.size();
      if (!best || (cut.parts() == best->cut.parts() && beats(candidate, *best))) best = candidate;
    }
  }
  // Disjoint writes are worth some idle devices.
  if (found.disjoint && found.merged &&
      2 * found.merged->cut.parts() <= 3 * found.disjoint->cut.parts())
    found.merged.reset();
  return found;
}

} // namespace

std::string objection_to(const Division& division, const Situation& situation) {
  if (division.obstacle.empty() && !division.contributions.empty() && !situation.can_merge)
    return division.contest + ", and a device cannot merge";
  return division.obstacle;
}

Choice choose_whole(const Situation& situation, std::string reason) {
  const Division& whole = situation.division({});
  const Place device =
      situation.devices.size() == 1
          ? situation.devices.front()
          : nearest_device(whole.parts.front(), situation.devices, situation.trackers);
  return {&whole, {device}, std::move(reason)};
}

Choice choose_evenly(const Situation& situation) {
  Candidates found = find_candidates(situation);
  const std::optional<Candidate>& best = found.merged ? found.merged : found.disjoint;
  if (!best) return choose_whole(situation, std::move(found.refusal));
  const auto devices = situation.devices.first(best->cut.parts());
  Cut cut = aligned_cut(best->cut, situation).value_or(best->cut);
  const Division& division = situation.division(cut);
  return {&division, {devices.begin(), devices.end()}, {}, std::move(cut)};
}

} // namespace mekong
