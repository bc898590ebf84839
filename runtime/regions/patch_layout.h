#pragma once

#include "runtime/regions/box.h"

#include <span>

namespace mekong {

/// A patch is one bit for each element, in 32-bit words with the lowest bit first, and then room
/// for every element. Only those whose bit is set are written, read or sent.
struct PatchLayout {
  static constexpr Offset alignment = 16;
  Offset elements = 0, width = 1;

  Offset mask_words() const { return round_up(elements, 32) / 32; }
  Offset values_offset() const { return round_up(4 * mask_words(), alignment); }
  Offset bytes() const { return values_offset() + round_up(elements * width, alignment); }
};

inline PatchLayout patch_layout(std::span<const Box> boxes, Offset width) {
  Offset bytes = 0;
  for (const Box& box : boxes) bytes += box.shape.bytes();
  return {bytes / width, width};
}

} // namespace mekong
