// The compiler builds a twin to look textures up by this rule, and the runtime fills its table.
#pragma once

#include <mekong/kernel_model.h>

namespace mekong {

/// How many texture objects a twin must look up. Those in memory are the home device's everywhere,
/// so with any of them it is all that the kernel uses. Otherwise it is none.
template <class Buffers>
unsigned textures_to_look_up(const Buffers& buffers) {
  unsigned count = 0;
  bool loads_any = false;
  for (const auto& buffer : buffers)
    if (buffer.texture != TextureShape::none && buffer.pointee == Pointee::data) {
      ++count;
      loads_any |= buffer.is_loaded;
    }
  return loads_any ? count : 0;
}

} // namespace mekong
