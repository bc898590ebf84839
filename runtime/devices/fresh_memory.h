#pragma once

#include "runtime/regions/box.h"

namespace mekong {

/// A GPU's driver cuts smaller blocks of host or managed memory from pages that it has used before.
/// Larger ones get fresh pages, which are zero.
constexpr Offset min_fresh_bytes = 2 << 20;

} // namespace mekong
