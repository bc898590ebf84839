#include "runtime/lower/waves.h"

#include <algorithm>
#include <numeric>

namespace mekong {
namespace {

/// With more, nearly all of a device's memory goes to what every piece needs.
constexpr std::size_t max_pieces = 1 << 16;
/// While one wave computes, the next one arrives and earlier ones leave, so several must fit at
/// once.
constexpr Offset waves_in_flight = 4;

class Cutter {
public:
  Cutter(const BoundLaunch& launch, const Choice& choice, const MemoryLimits& limits)
      : launch_(launch), all_writes_(choice.division->writes), limits_(limits) {}

  /// Halves `piece` until each half fits, and adds those to `pieces`.
  std::optional<Misfit> cut(Wave piece, std::vector<Wave>& pieces) const {
    const Place device = piece.devices.front();
    const Offset bytes = needed(piece), available = limits_.available(device);
    const Partition& blocks = piece.division.parts.front().boxes.front();
    if (bytes > available / waves_in_flight && block_count(blocks) > 1 &&
        pieces.size() < max_pieces) {
      std::array<Wave, 2> halves = best_halves(blocks, device);
      // Halves that share most of their data would make little room.
      if (bytes > available || 3 * std::max(needed(halves[0]), needed(halves[1])) <= 2 * bytes) {
        for (Wave& half : halves)
          if (const std::optional<Misfit> misfit = cut(std::move(half), pieces)) return misfit;
        return std::nullopt;
      }
    }
    if (bytes > available) return Misfit{device, bytes, block_count(blocks)};
    pieces.push_back(std::move(piece));
    return std::nullopt;
  }

  Wave wave_of(std::span<const Partition> blocks, std::vector<Place> devices) const {
    return {divide(launch_, blocks, all_writes_), std::move(devices)};
  }

private:
  Offset needed(const Wave& piece) const {
    return limits_.needed(piece.division.parts.front(), piece.devices.front());
  }

  /// Along the axis on which they share least. In a near tie the outermost.
  std::array<Wave, 2> best_halves(const Partition& blocks, Place device) const {
    std::array<Wave, 2> best;
    std::optional<Offset> least;
    for (unsigned axis = 3; axis-- > 0;) {
      if (blocks.end[axis] - blocks.first[axis] < 2) continue;
      Partition low = blocks, high = blocks;
      low.end[axis] = high.first[axis] = std::midpoint(blocks.first[axis], blocks.end[axis]);
      std::array halves{wave_of({&low, 1}, {device}), wave_of({&high, 1}, {device})};
      const Offset bytes = needed(halves[0]) + needed(halves[1]);
      if (least && bytes >= *least - *least / 32) continue;
      least = bytes;
      best = std::move(halves);
    }
    return best;
  }

  const BoundLaunch& launch_;
  std::span<const Region> all_writes_;
  const MemoryLimits& limits_;
};

bool can_run_at_once(const Wave& wave, const MemoryLimits& limits) {
  for (std::size_t part = 0; part < wave.devices.size(); ++part)
    if (const Place device = wave.devices[part];
        limits.needed(wave.division.parts[part], device) > limits.available(device))
      return false;
  return wave.division.contest.empty() && wave.division.contributions.empty() &&
         wave.division.obstacle.empty();
}

} // namespace

std::variant<std::vector<Wave>, Misfit> plan_waves(const BoundLaunch& launch, const Choice& choice,
                                                   const MemoryLimits& limits) {
  const Cutter cutter(launch, choice, limits);
  std::vector<std::vector<Wave>> pieces(choice.devices.size());
  std::size_t rounds = 0;
  for (std::size_t part = 0; part < pieces.size(); ++part) {
    for (const Partition& box : choice.division->parts[part].boxes)
      if (const std::optional<Misfit> misfit =
              cutter.cut(cutter.wave_of({&box, 1}, {choice.devices[part]}), pieces[part]))
        return *misfit;
    rounds = std::max(rounds, pieces[part].size());
  }

  std::vector<Wave> waves;
  for (std::size_t round = 0; round < rounds; ++round) {
    std::vector<Wave> alone;
    std::vector<Partition> blocks;
    std::vector<Place> devices;
    for (std::vector<Wave>& of_part : pieces) {
      if (round >= of_part.size()) continue;
      const Wave& piece = alone.emplace_back(std::move(of_part[round]));
      blocks.push_back(piece.division.parts.front().boxes.front());
      devices.push_back(piece.devices.front());
    }
    if (alone.size() > 1)
      if (Wave together = cutter.wave_of(blocks, devices); can_run_at_once(together, limits))
        alone = {std::move(together)};
    std::ranges::move(alone, std::back_inserter(waves));
  }
  return waves;
}

} // namespace mekong
