// Finds the step that a program repeats, in the sequence of its launches.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>

namespace mekong::prediction {

/// From the launch `first` on, `laps` steps of `period` launches follow each other.
struct Repetition {
  std::size_t first = 0, period = 0, laps = 0;

  std::size_t end() const { return first + period * laps; }
  /// The earlier half may still be laying out the data.
  std::size_t steady_laps() const { return laps / 2; }
  std::size_t first_steady() const { return end() - period * steady_laps(); }
};

/// The one that covers the most launches, among those around a few places of the sequence.
inline std::optional<Repetition> find_repetition(std::span<const int> kernels) {
  constexpr std::size_t max_period = 8192, min_laps = 4, probes = 8;
  Repetition best;
  for (std::size_t probe = 1; probe < probes; ++probe) {
    const std::size_t at = kernels.size() * probe / probes;
    Repetition latest;
    for (std::size_t period = 1; period <= max_period && at + period < kernels.size(); ++period) {
      // A multiple of a period would only find the same stretch again.
      if (at + period < latest.end() && period % latest.period == 0) continue;
      std::size_t first = at, end = at + period;
      while (end < kernels.size() && kernels[end] == kernels[end - period]) ++end;
      while (first > 0 && kernels[first - 1] == kernels[first - 1 + period]) --first;
      const std::size_t laps = (end - first) / period;
      if (laps < min_laps) continue;
      latest = {first, period, laps};
      if (period * laps > best.period * best.laps + best.period) best = latest;
    }
  }
  return best.laps > 0 ? std::optional(best) : std::nullopt;
}

} // namespace mekong::prediction
