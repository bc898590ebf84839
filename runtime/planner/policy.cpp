#include "runtime/planner/policy.h"

#include "runtime/planner/launch_planner.h"

#include <algorithm>
#include <limits>

namespace mekong {
namespace {

// A launch below both of these finishes about as fast as several devices can be synchronised.
constexpr double min_threads_to_split = 8192;
constexpr Offset min_bytes_to_split = 1 << 20;

// Rough costs, in the time that a device takes for one byte of its own memory.
constexpr double thread_cost = 8, link_cost = 4;
/// A contested byte is saved, compared and perhaps sent, and is stale at the next launch.
constexpr double merge_cost = 3 + link_cost;
constexpr double merge_latency = 1 << 20;

struct Candidate {
  const Division* division;
  Cut cut;
  Offset moved;      ///< Before the launch.
  Offset merged = 0; ///< At most, after it.
};

/// A small saving is not worth the strided transfers of an inner axis, or a change of layout.
bool clearly_less(Offset a, Offset b) { return a < b - b / 8; }

/// What is replicated is what would move again and again, so it settles a near tie.
bool beats(const Candidate& inner, const Candidate& outer) {
  const Offset by_inner = inner.moved + inner.merged, by_outer = outer.moved + outer.merged;
  if (clearly_less(by_inner, by_outer)) return true;
  return !clearly_less(by_outer, by_inner) &&
         clearly_less(inner.division->replicated_bytes, outer.division->replicated_bytes);
}

/// The cuts that use more than one device: the widest first, and among those the outermost.
std::vector<Cut> possible_cuts(const Situation& situation) {
  std::vector<Cut> cuts;
  for (unsigned axis = 0; axis < 3; ++axis)
    if (const unsigned extent = situation.launch.grid[axis]; extent > 1)
      cuts.push_back({std::min<unsigned>(extent, situation.devices.size()), axis});
  std::sort(cuts.begin(), cuts.end(), std::greater<>());
  return cuts;
}

double thread_count(const BoundLaunch& launch) {
  double threads = 1;
  for (int axis = 0; axis < 3; ++axis)
    threads *= static_cast<double>(launch.grid[axis]) * launch.block[axis];
  return threads;
}

bool is_small(const BoundLaunch& launch, const Division& division) {
  return thread_count(launch) < min_threads_to_split &&
         division.distinct_bytes < min_bytes_to_split;
}

/// The contested bytes that the busiest part sends or receives.
Offset merge_load(const Division& division) {
  std::vector<Offset> sent(division.parts.size()), received = sent;
  for (const Contribution& contribution : division.contributions) {
    sent[contribution.sender] += contribution.bytes.size();
    received[contribution.owner] += contribution.bytes.size();
  }
  return std::max(std::ranges::max(sent), std::ranges::max(received));
}

/// Compares the time of a merged launch with that of `rival` parts which need no merge.
bool merging_pays(const BoundLaunch& launch, const Candidate& merged, const Candidate& rival) {
  const double work =
      static_cast<double>(rival.division->distinct_bytes) + thread_cost * thread_count(launch);
  const auto cost = [&](const Candidate& candidate) {
    return (work + link_cost * static_cast<double>(candidate.moved)) / candidate.cut.parts;
  };
  const auto load = static_cast<double>(merge_load(*merged.division));
  return cost(merged) + merge_cost * load + merge_latency < cost(rival);
}

/// The best cuts whose writes are disjoint, and that need merging.
struct Candidates {
  std::optional<Candidate> disjoint, merged;
  std::string refusal = "the grid has only one block";
};

Candidates find_candidates(const Situation& situation) {
  Candidates found;
  for (const Cut cut : possible_cuts(situation)) {
    if (found.disjoint && cut.parts < found.disjoint->cut.parts) break;
    const Division& division = situation.division(cut);
    const bool merges = !division.contributions.empty();
    if (!division.obstacle.empty()) {
      found.refusal = division.obstacle;
    } else if (merges && !situation.can_merge) {
      found.refusal = division.contest + ", and a device cannot merge";
    } else {
      Candidate candidate{&division, cut,
                          bytes_to_fetch(division, situation.devices, situation.trackers)};
      for (const Contribution& sent : division.contributions) candidate.merged += sent.bytes.size();
      std::optional<Candidate>& best = merges ? found.merged : found.disjoint;
      if (!best || (cut.parts == best->cut.parts && beats(candidate, *best))) best = candidate;
    }
  }
  // Disjoint writes are worth some idle devices.
  if (found.disjoint && found.merged &&
      2 * found.merged->cut.parts <= 3 * found.disjoint->cut.parts)
    found.merged.reset();
  return found;
}

Candidate as_candidate(const Choice& whole, const Situation& situation) {
  return {whole.division, {}, bytes_to_fetch(*whole.division, whole.devices, situation.trackers)};
}

} // namespace

Choice choose_whole(const Situation& situation, std::string reason) {
  Choice choice{&situation.division({}), {situation.devices.front()}, std::move(reason)};
  if (situation.devices.size() == 1) return choice;
  Offset least = std::numeric_limits<Offset>::max();
  for (const Place& device : situation.devices) {
    const Offset moved = bytes_to_fetch(*choice.division, {&device, 1}, situation.trackers);
    if (moved < least) {
      least = moved;
      choice.devices[0] = device;
    }
    if (least == 0) break;
  }
  return choice;
}

Choice choose(SplitMode mode, const Situation& situation) {
  if (situation.devices.size() == 1) return choose_whole(situation, "there is only one device");
  if (mode == SplitMode::never) return choose_whole(situation, "MESPLIT is never");

  Candidates found = find_candidates(situation);
  if (found.merged && mode == SplitMode::by_cost) {
    const Candidate rival =
        found.disjoint ? *found.disjoint : as_candidate(choose_whole(situation, {}), situation);
    if (!merging_pays(situation.launch, *found.merged, rival)) {
      found.refusal = found.merged->division->contest + ", and merging costs more than it gains";
      found.merged.reset();
    }
  }
  const std::optional<Candidate>& best = found.merged ? found.merged : found.disjoint;
  if (!best) return choose_whole(situation, std::move(found.refusal));

  if (mode == SplitMode::by_cost && is_small(situation.launch, *best->division)) {
    Choice whole = choose_whole(situation, "the launch is too small to gain from splitting");
    if (as_candidate(whole, situation).moved <= best->moved) return whole;
  }
  const auto devices = situation.devices.first(best->cut.parts);
  return {best->division, {devices.begin(), devices.end()}, {}, best->cut};
}

} // namespace mekong
