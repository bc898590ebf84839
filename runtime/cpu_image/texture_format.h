// How compiled code asks services for texture fetches and for accesses to surfaces.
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

/// One element of an access to a surface. All of them together lie inside it, or none does.
struct SurfaceAccess {
  enum Boundary : std::uint8_t { trap, clamp, zero };

  Boundary boundary;
  std::uint8_t element_bytes, element_count, element;
};

} // namespace mekong::cpu::format
