#include "runtime/policy/alignment.h"

#include "runtime/policy/dealing.h"
#include "runtime/policy/even_policy.h"
#include "runtime/policy/tuning.h"
#include "runtime/support/fiber.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace mekong {
namespace {

/// How the parts of a division lie to a layout.
struct Fit {
  /// For each border: what the parts before it take from devices after it, less the opposite. Halos
  /// and arrays that all parts read cancel out.
  std::vector<Offset> pull;
  std::vector<Offset> placed; ///< For each part, the bytes that it touches and some device holds.
  Offset foreign = 0;         ///< All that parts take from other devices.
  Offset largest_part = 0;

  Offset total_pull() const {
    return std::accumulate(pull.begin(), pull.end(), Offset{0},
                           [](Offset sum, Offset bytes) { return sum + std::abs(bytes); });
  }
};

/// Nothing if the parts take from so many others that no border could matter.
std::optional<Fit> fit_of(const Division& division, const Situation& situation) {
  const Trackers layouts = situation.intended();
  const std::span<const Place> devices = situation.devices.first(division.parts.size());
  Fit fit{std::vector<Offset>(devices.size() - 1), std::vector<Offset>(devices.size())};
  for (std::size_t part = 0; part < devices.size(); ++part) {
    Fiber::checkpoint();
    Offset bytes = 0;
    for (std::size_t allocation = 0; allocation < layouts.size(); ++allocation) {
      const Use& use = division.parts[part].uses[allocation];
      const Tracker& layout = *layouts[allocation];
      const Region touched = use.needs | use.writes;
      Region missing = touched - layout.held_by(devices[part]);
      bytes += touched.size();
      fit.placed[part] += touched.size() - missing.size();
      if (missing.empty()) continue;
      for (const auto& [holder, taken] : layout.sources(std::move(missing), devices[part]).copies) {
        if (holder == Place::host) continue;
        fit.placed[part] += taken.size();
        fit.foreign += taken.size();
        if (part + 1 < devices.size() && holder == devices[part + 1])
          fit.pull[part] += taken.size();
        else if (part > 0 && holder == devices[part - 1])
          fit.pull[part - 1] -= taken.size();
        else if (taken.size() > fit.placed[part] / 4)
          return std::nullopt;
      }
    }
    fit.largest_part = std::max(fit.largest_part, bytes);
  }
  return fit;
}

/// Each border moves by as many blocks as touch the bytes that pull at it.
Cut shifted(Cut cut, const Division& division, const Fit& fit) {
  const unsigned axis = main_axis(cut.counts());
  std::vector<unsigned>& borders = cut.borders[axis];
  const std::int64_t extent = division.parts.front().boxes.front().grid[axis];
  std::int64_t previous = 0;
  for (std::size_t border = 0; border < borders.size(); ++border) {
    const std::size_t shrinking = fit.pull[border] > 0 ? border : border + 1;
    const Partition& blocks = division.parts[shrinking].boxes.front();
    const double share = 1.0 * fit.pull[border] / std::max<Offset>(1, fit.placed[shrinking]);
    const std::int64_t wanted =
        borders[border] - std::llround(share * (blocks.end[axis] - blocks.first[axis]));
    // Every part keeps at least one block.
    previous = std::clamp<std::int64_t>(wanted, previous + 1, extent - (borders.size() - border));
    borders[border] = previous;
  }
  return cut;
}

} // namespace

std::optional<Cut> aligned_cut(const Cut& cut, const Situation& situation) {
  if (std::ranges::max(cut.counts()) != cut.parts() || !cut.owners.empty()) return std::nullopt;
  const Division* division = &situation.division(cut);
  const std::optional<Fit> original = fit_of(*division, situation);
  if (!original ||
      4 * original->foreign > std::reduce(original->placed.begin(), original->placed.end()))
    if (std::optional<Cut> dealt = dealt_cut(cut, situation)) return dealt;
  if (!original || original->total_pull() < tuning.min_misaligned_bytes ||
      2 * original->total_pull() < original->foreign)
    return std::nullopt;

  // Blocks may differ in size, so the borders may need a few steps to get there.
  std::optional<Cut> best;
  Offset least = original->foreign / 2;
  std::optional<Fit> fit = original;
  Cut latest = cut;
  for (unsigned step = 0; step < tuning.alignment_steps; ++step) {
    Cut next = shifted(latest, *division, *fit);
    if (next == latest) break;
    latest = std::move(next);
    division = &situation.division(latest);
    fit = fit_of(*division, situation);
    if (!fit || !objection_to(*division, situation).empty() || division->stray_access) break;
    if (fit->foreign < least &&
        fit->largest_part <= tuning.max_aligned_imbalance * original->largest_part) {
      least = fit->foreign;
      best = latest;
    }
  }
  return best;
}

} // namespace mekong
