// How compiled code asks the `fetch_texel` service for a texture fetch.
#pragma once

#include <cstdint>

namespace mekong::cpu::format {

/// The bits of a fetch's `form`. The lowest two count its dimensions.
enum FetchForm : std::uint32_t {
  fetch_dimensions = 3,
  fetch_by_index = 4, ///< The coordinates are integers.
  /// Each result is one of the four texels that filtering would use. The next two bits say of which
  /// channel.
  fetch_gathers = 8,
};
constexpr unsigned gathered_channel_shift = 4;

} // namespace mekong::cpu::format
