#include <mekong/launch_values.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace mekong {
namespace {

template <class Word>
Word load(const char* bytes) {
  Word word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

} // namespace

LaunchValues::LaunchValues(const FootprintQuery& query) noexcept : query_(query) {}

Index LaunchValues::block_size(int axis) const noexcept { return query_.block[axis]; }
Index LaunchValues::grid_size(int axis) const noexcept { return query_.partition.grid[axis]; }
Index LaunchValues::first_block(int axis) const noexcept { return query_.partition.first[axis]; }
Index LaunchValues::end_block(int axis) const noexcept { return query_.partition.end[axis]; }

Index LaunchValues::first_thread(int axis) const noexcept {
  return first_block(axis) * block_size(axis);
}

Index LaunchValues::end_thread(int axis) const noexcept {
  return end_block(axis) * block_size(axis);
}

Index LaunchValues::unsigned_argument(int parameter, int offset, int bits) const noexcept {
  const char* const field = static_cast<const char*>(query_.arguments[parameter]) + offset;
  if (bits == 32) return load<std::uint32_t>(field);
  if (bits == 64) return load<std::uint64_t>(field);
  std::uint64_t bytes = 0;
  std::memcpy(&bytes, field, (bits + 7) / 8);
  return as_unsigned(bits, bytes);
}

Index LaunchValues::signed_argument(int parameter, int offset, int bits) const noexcept {
  return as_signed(bits, unsigned_argument(parameter, offset, bits));
}

Index LaunchValues::is_null(int parameter, int offset) const noexcept {
  return unsigned_argument(parameter, offset, 64) == 0;
}

Index LaunchValues::distance(int parameter, int offset, int from_parameter,
                             int from_offset) const noexcept {
  return as_signed(64, unsigned_argument(parameter, offset, 64) -
                           unsigned_argument(from_parameter, from_offset, 64));
}

Index LaunchValues::product(Index a, Index b) noexcept {
  if (a == 0 || b == 0) return 0;
  if (small(a) && small(b) && small(a * b)) return a * b;
  overflowed_ = true;
  return 0;
}

Index LaunchValues::as_unsigned(int bits, Index a) noexcept { return a & ((Index(1) << bits) - 1); }

Index LaunchValues::as_signed(int bits, Index a) noexcept {
  const Index sign = Index(1) << (bits - 1);
  return (as_unsigned(bits, a) ^ sign) - sign;
}

Index LaunchValues::quotient(Index a, Index b) noexcept {
  if (b == 0) return 0;
  // Dividing 128 bits is a call, and several times slower.
  return small(a) && small(b) ? static_cast<long long>(a) / static_cast<long long>(b) : a / b;
}

Index LaunchValues::remainder(Index a, Index b) noexcept {
  return b == 0 ? 0 : a - quotient(a, b) * b;
}

Index LaunchValues::floor_quotient(Index a, Index b) noexcept {
  if (b < 1) return 0;
  const Index towards_zero = quotient(a, b);
  return towards_zero * b > a ? towards_zero - 1 : towards_zero;
}

Index LaunchValues::round_up(Index a, Index step) noexcept {
  return -floor_quotient(-a, step) * step;
}

Index LaunchValues::power_of_two(Index a) noexcept { return a < 0 || a > 63 ? 0 : Index(1) << a; }
Index LaunchValues::is_power_of_two(Index a) noexcept { return a > 0 && (a & (a - 1)) == 0; }
Index LaunchValues::bit_and(Index a, Index b) noexcept { return a & b; }
Index LaunchValues::bit_or(Index a, Index b) noexcept { return a | b; }
Index LaunchValues::bit_xor(Index a, Index b) noexcept { return a ^ b; }
Index LaunchValues::minimum(Index a, Index b) noexcept { return std::min(a, b); }
Index LaunchValues::maximum(Index a, Index b) noexcept { return std::max(a, b); }

double LaunchValues::real(Index a) noexcept {
  return small(a) ? static_cast<double>(static_cast<long long>(a)) : static_cast<double>(a);
}

} // namespace mekong
