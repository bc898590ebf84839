// Which gaps between the values of an index list are worth keeping track of.
#pragma once

#include "runtime/operations/values.h"

#include <algorithm>
#include <cstdint>

namespace mekong {

/// Closing the gaps that `widest_cheap_gap` allows leaves no more runs than this.
inline constexpr std::uint64_t max_value_runs = 256;

inline std::uint64_t distance(long long from, long long to) {
  return static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from);
}

/// Among values that lie `span` apart, a gap up to this costs less to copy than to keep track of.
inline std::uint64_t widest_cheap_gap(std::uint64_t span) {
  constexpr std::uint64_t always_cheap = 64;
  return std::max(always_cheap, span / max_value_runs);
}

/// Likewise where time counts and not traffic. Each run leads to further questions, boxes and
/// copies, which take as long as moving far more bytes does.
inline std::uint64_t widest_quick_gap(std::uint64_t span) {
  constexpr std::uint64_t few_runs = 16, values_like_a_copy = 32 << 10;
  return std::max(widest_cheap_gap(span), std::min(span / few_runs, values_like_a_copy));
}

/// Joins those runs, which are sorted and not none, that lie at most `gap` apart.
inline void close_gaps(std::vector<ValueRun>& runs, std::uint64_t gap) {
  std::size_t kept = 0;
  for (const ValueRun& run : runs) {
    ValueRun& before = runs[kept];
    if (run.first <= before.last || distance(before.last, run.first) <= gap)
      before.last = std::max(before.last, run.last);
    else
      runs[++kept] = run;
  }
  runs.resize(kept + 1);
}

} // namespace mekong
