#include "runtime/planner/policy.h"

#include "runtime/planner/launch_planner.h"

#include <algorithm>
#include <limits>

namespace mekong {
namespace {

// A launch below both of these finishes about as fast as several devices can be synchronised.
constexpr double min_threads_to_split = 8192;
constexpr Offset min_bytes_to_split = 1 << 20;

struct Candidate {
  const Division* division;
  Offset moved;
};

/// A small saving is not worth the strided transfers of an inner axis, or a change of layout.
bool clearly_less(Offset a, Offset b) { return a < b - b / 8; }

/// What is replicated is what would move again and again, so it settles a near tie.
bool beats(const Candidate& inner, const Candidate& outer) {
  if (clearly_less(inner.moved, outer.moved)) return true;
  return !clearly_less(outer.moved, inner.moved) &&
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

std::string overlap_reason(const BoundLaunch& launch, unsigned allocation) {
  for (const Access& access : std::span(launch.model->accesses, launch.model->access_count))
    if (access.kind != AccessKind::read && launch.bindings[access.buffer].allocation == allocation)
      return text("{}:{}: different blocks may write the same bytes of '{}'", access.file,
                  access.line, launch.model->buffers[access.buffer].name);
  return "different blocks may write the same bytes";
}

bool is_small(const BoundLaunch& launch, const Division& division) {
  double threads = 1;
  for (int axis = 0; axis < 3; ++axis)
    threads *= static_cast<double>(launch.grid[axis]) * launch.block[axis];
  return threads < min_threads_to_split && division.distinct_bytes < min_bytes_to_split;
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

  std::optional<Candidate> best;
  std::optional<unsigned> contested;
  for (const Cut cut : possible_cuts(situation)) {
    if (best && cut.parts < best->division->parts.size()) break;
    const Division& division = situation.division(cut);
    if (division.contested) {
      contested = division.contested;
      continue;
    }
    const Candidate candidate{&division,
                              bytes_to_fetch(division, situation.devices, situation.trackers)};
    if (!best || beats(candidate, *best)) best = candidate;
  }
  if (!best)
    return choose_whole(situation, contested ? overlap_reason(situation.launch, *contested)
                                             : "the grid has only one block");

  if (mode == SplitMode::by_cost && is_small(situation.launch, *best->division)) {
    Choice whole = choose_whole(situation, "the launch is too small to gain from splitting");
    if (bytes_to_fetch(*whole.division, whole.devices, situation.trackers) <= best->moved)
      return whole;
  }
  const auto devices = situation.devices.first(best->division->parts.size());
  return {best->division, {devices.begin(), devices.end()}, {}};
}

} // namespace mekong
