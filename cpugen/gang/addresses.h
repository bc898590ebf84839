// What can be said about addresses beyond their shapes.
#pragma once

#include "cpugen/gang/shapes.h"

#include <map>

namespace mekc::cpugen::gang {

constexpr std::int64_t line_bytes = 64; ///< Of a cache.

/// An address as a sum. It looks through the widening of 32-bit indices, so it holds only among
/// addresses in one allocation of less than 2^32 times `index_bytes`.
struct LinearAddress {
  explicit LinearAddress(const Value* pointer, const DataLayout& layout);

  std::map<const Value*, std::int64_t> terms; ///< With their factors.
  std::int64_t constant = 0;
  std::int64_t index_bytes = 0; ///< Divides the factor of every widened index. Zero without one.

private:
  void add(const Value* value, std::int64_t factor, const DataLayout& layout, unsigned depth);
};

/// What each turn of `loop` adds to `phi`, if that is always the same value. Null otherwise.
Value* induction_step(const PHINode& phi, const Loop& loop);

/// The bytes that an access moves by in each turn of `loop`, if that is a constant.
std::optional<std::int64_t> bytes_per_turn(const Instruction& access, const Loop& loop);

/// A guess at how a value runs from lane to lane. It chooses among correct ways to compile.
struct Spread {
  /// Later kinds prevail in a sum.
  enum Kind {
    even,   ///< By `stride`, nearly everywhere.
    apart,  ///< In steps of a size that only the launch knows, such as the length of a row.
    unknown ///< It depends on data.
  } kind = even;
  std::int64_t stride = 0;
  bool wraps = false; ///< It comes from a quotient or a remainder, and so jumps now and then.

  /// Whether each lane probably has a cache line of its own.
  bool scatters() const { return kind != even || std::abs(stride) > 16; }
};

Spread likely_spread(const Value* value, const Shapes& shapes);

/// Of a load or a store.
std::int64_t accessed_bytes(const Instruction& access);

} // namespace mekc::cpugen::gang
