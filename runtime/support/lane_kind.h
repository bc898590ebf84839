#pragma once

#include <array>
#include <cstdint>

namespace mekong {

/// What one of a device's queues is for. Work in different ones overlaps, unless the device serves
/// several kinds with the same queue.
enum class LaneKind : std::uint8_t {
  compute,
  border, ///< Blocks that wait for halos, beside the interior and with a higher priority.
  peer,   ///< Copies from other devices, and all that passes between ranks.
  upload,
  download,
};

inline constexpr std::array lane_kinds{LaneKind::compute, LaneKind::border, LaneKind::peer,
                                       LaneKind::upload, LaneKind::download};

} // namespace mekong
