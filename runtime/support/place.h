#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace mekong {

/// Where a copy of some bytes can lie: on a device, by its index, or on the host.
enum class Place : std::int32_t {
  host = -1,
  home = 0, ///< The device whose addresses the program sees.
};

constexpr Place device_place(std::size_t index) { return static_cast<Place>(index); }
constexpr std::size_t device_index(Place place) { return static_cast<std::size_t>(place); }

inline std::string to_string(Place place) {
  return place == Place::host ? "host" : "device " + std::to_string(device_index(place));
}

} // namespace mekong
