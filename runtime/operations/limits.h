// CUDA's limits on a launch, which are the same for every architecture that is supported.
#pragma once

#include <array>
#include <cstddef>

namespace mekong::limits {

constexpr std::array<unsigned, 3> grid{0x7fffffff, 65535, 65535};
constexpr std::array<unsigned, 3> block{1024, 1024, 64};
constexpr unsigned threads_per_block = 1024;
/// Unless the kernel opts in to more.
constexpr std::size_t shared_bytes = 48 << 10;
constexpr std::size_t pitch_alignment = 512;

constexpr unsigned threads_per_multiprocessor = 2048, blocks_per_multiprocessor = 32;
constexpr std::size_t texture_pitch_alignment = 32;
constexpr std::size_t texture_side = 1 << 17, linear_texture_width = 1 << 27;

} // namespace mekong::limits
