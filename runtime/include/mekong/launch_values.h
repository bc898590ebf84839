// The numbers that footprints and work counts compute with. Plain C++11, for nvcc too.
#ifndef MEKONG_LAUNCH_VALUES_H
#define MEKONG_LAUNCH_VALUES_H

#include "kernel_model.h"

namespace mekong {

/// Wide enough that no linear combination of launch values overflows.
__extension__ typedef __int128 Index;

/// An operation of a given width does what the kernel's own instruction does.
class __attribute__((visibility("default"))) LaunchValues {
public:
  /// How often a loop is taken to repeat when only its data can tell.
  static constexpr int unknown_trip_count = 16;
  static constexpr unsigned max_sampled_variables = 8;

  explicit LaunchValues(const FootprintQuery& query) noexcept;

  Index block_size(int axis) const noexcept;
  Index grid_size(int axis) const noexcept;
  Index first_block(int axis) const noexcept;
  Index end_block(int axis) const noexcept;
  Index first_thread(int axis) const noexcept;
  Index end_thread(int axis) const noexcept;

  Index unsigned_argument(int parameter, int offset, int bits) const noexcept;
  Index signed_argument(int parameter, int offset, int bits) const noexcept;
  Index is_null(int parameter, int offset) const noexcept;
  /// Bytes from the second pointer to the first.
  Index distance(int parameter, int offset, int from_parameter, int from_offset) const noexcept;

  /// Zero if it is not `small`.
  Index product(Index a, Index b) noexcept;

  static Index as_unsigned(int bits, Index a) noexcept;
  static Index as_signed(int bits, Index a) noexcept;
  static Index quotient(Index a, Index b) noexcept;
  static Index remainder(Index a, Index b) noexcept;
  static Index power_of_two(Index a) noexcept;
  static Index is_power_of_two(Index a) noexcept;
  static Index bit_and(Index a, Index b) noexcept;
  static Index bit_or(Index a, Index b) noexcept;
  static Index bit_xor(Index a, Index b) noexcept;
  static Index minimum(Index a, Index b) noexcept;
  static Index maximum(Index a, Index b) noexcept;
  static Index floor_quotient(Index a, Index b) noexcept;
  static Index round_up(Index a, Index step) noexcept;

  // Ranges of floating-point numbers of so many bits, each packed into an `Index`.

  Index real_argument(int parameter, int offset, int bits) const noexcept;
  static Index real_constant(int bits, Index pattern) noexcept;
  static Index reals_between(int bits, Index lowest, Index highest) noexcept;
  static Index real_sum(int bits, Index a, Index b) noexcept;
  static Index real_product(int bits, Index a, Index b) noexcept;
  static Index real_quotient(int bits, Index a, Index b) noexcept;
  static Index real_minimum(int bits, Index a, Index b) noexcept;
  static Index real_maximum(int bits, Index a, Index b) noexcept;
  static Index real_root(int bits, Index a) noexcept;
  static Index real_floor(int bits, Index a) noexcept;
  static Index real_ceiling(int bits, Index a) noexcept;
  static Index real_nearest(int bits, Index a) noexcept;
  /// Bounds on the conversion of a range to an integer type.
  static Index least_integer(int bits, int is_signed, Index a) noexcept;
  static Index greatest_integer(int bits, int is_signed, Index a) noexcept;

  // Work counts.

  static double real(Index a) noexcept;
  /// Roughly how many integer points `x` have `Σ row[d] × x[d] + row[variables] >= 0` for each of
  /// `count` rows, which follow each other. It samples a few slices, however large the polytope.
  static double sample_points(unsigned variables, const Index* rows, unsigned count) noexcept;

protected:
  static bool small(Index a) { return -(Index(1) << 60) <= a && a <= Index(1) << 60; }
  bool overflowed() const { return overflowed_; }

private:
  const FootprintQuery& query_;
  bool overflowed_ = false;
};

} // namespace mekong

#endif
