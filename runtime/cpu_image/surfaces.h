// Reads and writes of surfaces, by the rules of PTX's `suld.b` and `sust.b`.
#pragma once

#include "runtime/support/texture.h"

#include <memory>

namespace mekong::cpu {

/// Kernels use the texels in place.
std::unique_ptr<Surface> make_surface(const TextureDescription& array);

/// `x` counts bytes, and `form` holds a `format::SurfaceAccess`.
std::uint64_t read_surface(std::uint64_t surface, std::int32_t x, std::int32_t y, std::int32_t z,
                           std::uint32_t form);
void write_surface(std::uint64_t surface, std::int32_t x, std::int32_t y, std::int32_t z,
                   std::uint32_t form, std::uint64_t value);

} // namespace mekong::cpu
