#pragma once

#include "runtime/devices/device.h"

#include <algorithm>
#include <limits>

namespace mekong {

/// The most of the program's data that `device` holds before some is evicted to the host.
inline Offset holding_limit(const Device& device, std::optional<Offset> cap) {
  const DeviceTraits& traits = device.traits();
  // Evicting would only move the data within the same memory.
  if (traits.kind == DeviceKind::cpu) return cap.value_or(std::numeric_limits<Offset>::max());
  // The driver needs memory of its own for code, stacks and page tables.
  constexpr Offset driver_share = 32;
  const Offset free = traits.memory_bytes - device.arena_terms().unavailable_bytes;
  return std::min(cap.value_or(free), free - round_down(free / driver_share, traits.page_bytes));
}

} // namespace mekong
