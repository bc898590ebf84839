// Texture fetches, by the rules of the CUDA programming guide's "Texture Fetching".
#pragma once

#include "runtime/support/texture.h"

#include <memory>

namespace mekong::cpu {

/// Kernels read the texels in place.
std::unique_ptr<Texture> make_sampler(const TextureDescription& description);

/// The bits of one of a fetch's four results. `form` is a `format::FetchForm`.
std::uint32_t fetch_texel(std::uint64_t texture, std::uint32_t form, std::uint32_t result,
                          std::uint32_t x, std::uint32_t y, std::uint32_t z, std::uint32_t layer);

} // namespace mekong::cpu
