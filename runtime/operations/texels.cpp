#include "runtime/operations/texels.h"

#include <algorithm>
#include <cmath>

namespace mekong {
namespace {

/// The hardware keeps eight bits of a coordinate's fraction, and may round them either way.
constexpr double rounding = 1.0 / 128;

/// Inclusive.
struct Indices {
  Offset first, last;
};

/// Those that fetches between two coordinates may read, before the ends are looked at.
Indices indices_of(const TexelRows& rows, Offset lowest, Offset highest) {
  const bool is_whole_number = !rows.is_normalised && lowest % texel_units == 0;
  const double scale = (rows.is_normalised ? double(rows.count) : 1.0) / texel_units;
  // The conversion to units has cut off a fraction of one.
  const double slack = (rows.is_filtered ? 0.5 : 0) + rounding + scale;
  const auto index = [&](double position) {
    return static_cast<Offset>(std::clamp(std::floor(position), -1e12, 1e12));
  };
  return {index(double(lowest) * scale - (is_whole_number && !rows.is_filtered ? 0 : slack)),
          index(double(highest) * scale + slack)};
}

} // namespace

void add_texels(LatticeUnion& touched, const TexelRows& rows, Offset start, Offset offset,
                std::span<const Repeat> repeats) {
  const Offset count = rows.count;
  const auto add = [&](Offset first, Offset last, std::span<const Repeat> again = {}) {
    touched.add(Lattice(start + first * rows.bytes, (last - first + 1) * rows.bytes, again));
  };
  if (rows.is_indivisible) return add(0, count - 1);
  const auto [lowest, end] = Lattice(offset, 1, repeats).hull();
  const auto [first, last] = indices_of(rows, lowest, end - 1);

  const auto steps_by_texels = [](const Repeat& repeat) {
    return repeat.stride % texel_units == 0;
  };
  if (!rows.is_normalised && first >= -count && last < 2 * count &&
      std::ranges::all_of(repeats, steps_by_texels)) {
    std::array<Repeat, FootprintSink::max_rank> in_bytes{};
    std::ranges::transform(repeats, in_bytes.begin(), [&](const Repeat& repeat) {
      return Repeat{repeat.count, repeat.stride / texel_units * rows.bytes};
    });
    const Indices one = indices_of(rows, offset, offset);
    add(one.first, one.last, {in_bytes.data(), repeats.size()});
  } else {
    add(std::clamp<Offset>(first, 0, count - 1), std::clamp<Offset>(last, 0, count - 1));
  }

  // So many rows at either end stand in for those that lie outside.
  const bool is_clamped = rows.beyond == TexelRows::Beyond::clamp;
  const auto outside = [&](Offset rows_outside) {
    return std::clamp<Offset>(rows_outside, 0, is_clamped ? 1 : count);
  };
  Offset at_start = outside(-first), at_end = outside(last - count + 1);
  if (rows.beyond == TexelRows::Beyond::wrap) std::swap(at_start, at_end);
  if (at_start > 0) add(0, at_start - 1);
  if (at_end > 0) add(count - at_end, count - 1);
  if (rows.is_ragged && count > 1 && last >= count - 1) add(count - 2, count - 1);
}

} // namespace mekong
