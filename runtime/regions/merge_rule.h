// How the work of several devices on the same bytes becomes one result.
#pragma once

#include <mekong/kernel_model.h>

#include <compare>
#include <cstdint>

namespace mekong {

struct MergeRule {
  /// `write`: a changed element replaces the owner's. An atomic: it is combined with the owner's.
  AccessKind operation = AccessKind::write;
  NumberKind number = NumberKind::unsigned_integer;
  /// Bytes in an element, which is aligned to it: 1, 2, 4, 8 or 16 for writes, 4 or 8 for atomics.
  unsigned width = 1;
  bool is_atomic = false;       ///< The host may update the owner's elements meanwhile.
  bool keeps_denormals = false; ///< Otherwise a sum of `float`s is flushed, as by `atomicAdd`.

  bool combines() const { return operation != AccessKind::write; }

  /// The bits of the element that an atomic operation starts from. For the minimum and maximum of
  /// floats it is a NaN, which both pass over.
  std::uint64_t identity() const {
    const std::uint64_t sign = std::uint64_t{1} << (8 * width - 1), ones = sign | (sign - 1);
    const bool is_signed = number == NumberKind::signed_integer;
    if (number == NumberKind::floating) return operation == AccessKind::atomic_add ? sign : ones;
    if (operation == AccessKind::atomic_min) return is_signed ? sign - 1 : ones;
    if (operation == AccessKind::atomic_max) return is_signed ? sign : 0;
    return operation == AccessKind::atomic_and ? ones : 0;
  }

  auto operator<=>(const MergeRule&) const = default;
};

} // namespace mekong
