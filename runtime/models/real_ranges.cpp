// Interval arithmetic for indices that pass through floating point. A range holds whatever any
// device may compute: with or without fused multiply-add, flushed denormals or approximate
// division.
#include <mekong/launch_values.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <functional>

namespace mekong {
namespace {

/// Beyond this, approximate division gives zero and products soon overflow.
constexpr double largest = 0x1p100;
/// Approximate division and square root of floats are off by at most two units in the last place.
constexpr double approximation = 0x1p-21;

/// The default stands for any number, and for NaN.
struct Range {
  double lowest = -HUGE_VAL, highest = HUGE_VAL;

  bool is_known() const { return -largest <= lowest && highest <= largest; }
};

Range unpack(Index range) { return std::bit_cast<Range>(range); }

double float_below(double value) {
  const auto nearest = static_cast<float>(value);
  return nearest > value ? std::nextafter(nearest, -FLT_MAX) : nearest;
}

/// Rounds outwards to a type of so many bits.
Index pack(int bits, Range range) {
  if (!range.is_known()) return std::bit_cast<Index>(Range{});
  if (bits == 32) range = {float_below(range.lowest), -float_below(-range.highest)};
  if (std::abs(range.lowest) < FLT_MIN) range.lowest = range.lowest < 0 ? -FLT_MIN : 0;
  if (std::abs(range.highest) < FLT_MIN) range.highest = range.highest > 0 ? FLT_MIN : 0;
  return std::bit_cast<Index>(range);
}

Range widened(Range range, double share) {
  return {range.lowest - std::abs(range.lowest) * share,
          range.highest + std::abs(range.highest) * share};
}

/// For an operation that is monotonic in each operand.
template <class Operation>
Range at_corners(Range a, Range b, Operation operation) {
  if (!a.is_known() || !b.is_known()) return {};
  const auto [lowest, highest] =
      std::minmax({operation(a.lowest, b.lowest), operation(a.lowest, b.highest),
                   operation(a.highest, b.lowest), operation(a.highest, b.highest)});
  return {lowest, highest};
}

/// Whether a conversion to an integer is defined for all of a range.
bool fits(Range range, int bits, bool is_signed) {
  const double end = std::ldexp(1.0, is_signed ? bits - 1 : bits);
  return range.lowest > (is_signed ? -end : -1) && range.highest < end;
}

} // namespace

Index LaunchValues::real_constant(int bits, Index pattern) noexcept {
  const double value = bits == 32 ? std::bit_cast<float>(static_cast<std::uint32_t>(pattern))
                                  : std::bit_cast<double>(static_cast<std::uint64_t>(pattern));
  return pack(bits, {value, value});
}

Index LaunchValues::real_argument(int parameter, int offset, int bits) const noexcept {
  return real_constant(bits, unsigned_argument(parameter, offset, bits));
}

Index LaunchValues::reals_between(int bits, Index lowest, Index highest) noexcept {
  const Range range{real(lowest), real(highest)};
  return pack(bits, fits(range, DBL_MANT_DIG, true) ? range : Range{});
}

Index LaunchValues::real_sum(int bits, Index a, Index b) noexcept {
  return pack(bits, at_corners(unpack(a), unpack(b), std::plus()));
}

Index LaunchValues::real_product(int bits, Index a, Index b) noexcept {
  // A fused product is not rounded. That of two floats is exact here.
  bool is_exact = true;
  const Range range = at_corners(unpack(a), unpack(b), [&](double x, double y) {
    is_exact = is_exact && (bits == 32 || std::fma(x, y, -(x * y)) == 0);
    return x * y;
  });
  return pack(bits, is_exact ? range : widened(range, 2 * DBL_EPSILON));
}

Index LaunchValues::real_quotient(int bits, Index a, Index b) noexcept {
  if (unpack(b).lowest <= 0 && unpack(b).highest >= 0) return pack(bits, {});
  const Range range = at_corners(unpack(a), unpack(b), std::divides());
  return pack(bits, bits == 32 ? widened(range, approximation) : range);
}

Index LaunchValues::real_minimum(int bits, Index a, Index b) noexcept {
  return pack(bits,
              at_corners(unpack(a), unpack(b), [](double x, double y) { return std::min(x, y); }));
}

Index LaunchValues::real_maximum(int bits, Index a, Index b) noexcept {
  return pack(bits,
              at_corners(unpack(a), unpack(b), [](double x, double y) { return std::max(x, y); }));
}

Index LaunchValues::real_root(int bits, Index a) noexcept {
  if (unpack(a).lowest < 0) return pack(bits, {});
  const Range range{std::sqrt(unpack(a).lowest), std::sqrt(unpack(a).highest)};
  return pack(bits, bits == 32 ? widened(range, approximation) : range);
}

Index LaunchValues::real_floor(int bits, Index a) noexcept {
  return pack(bits, {std::floor(unpack(a).lowest), std::floor(unpack(a).highest)});
}

Index LaunchValues::real_ceiling(int bits, Index a) noexcept {
  return pack(bits, {std::ceil(unpack(a).lowest), std::ceil(unpack(a).highest)});
}

Index LaunchValues::real_nearest(int bits, Index a) noexcept {
  const auto [lowest, highest] = unpack(a);
  return pack(bits, {std::min(std::round(lowest), std::rint(lowest)),
                     std::max(std::round(highest), std::rint(highest))});
}

Index LaunchValues::least_integer(int bits, int is_signed, Index a) noexcept {
  if (fits(unpack(a), bits, is_signed != 0)) return static_cast<Index>(unpack(a).lowest);
  return is_signed ? -(Index(1) << (bits - 1)) : 0;
}

Index LaunchValues::greatest_integer(int bits, int is_signed, Index a) noexcept {
  if (fits(unpack(a), bits, is_signed != 0)) return static_cast<Index>(unpack(a).highest);
  return (Index(1) << (is_signed ? bits - 1 : bits)) - 1;
}

} // namespace mekong
