#include "runtime/cpu_image/sampler.h"

#include "runtime/cpu_image/texture_format.h"
#include "runtime/cpu_image/worker.h"
#include "runtime/regions/box.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace mekong::cpu {
namespace {

using Index = std::array<Offset, 3>;
/// The index of a texel beyond the edge, in border mode.
constexpr Offset border = -1;
/// Filtering weights have eight fractional bits.
constexpr float weight_steps = 256;

template <class Value>
Value load(std::uintptr_t address) {
  Value value;
  std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

float from_half(std::uint16_t half) {
  const int exponent = half >> 10 & 31, fraction = half & 1023;
  const float magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                          : exponent == 0
                              ? std::ldexp(static_cast<float>(fraction), -24)
                              : std::ldexp(static_cast<float>(fraction + 1024), exponent - 25);
  return half >> 15 ? -magnitude : magnitude;
}

/// The two texels on either side of a coordinate along one axis.
struct Neighbours {
  std::array<Offset, 2> index{};
  float weight = 0; ///< Of the second.
};

class Sampler final : public Texture {
public:
  explicit Sampler(const TextureDescription& texture)
      : texture_(texture), channels_(texture.format.w   ? 4
                                     : texture.format.y ? 2
                                                        : 1),
        channel_bytes_(texture.format.x / 8),
        size_{static_cast<Offset>(texture.extent.width), std::max<Offset>(texture.extent.height, 1),
              std::max<Offset>(texture.extent.depth, 1)},
        gives_floats_(texture.format.f == cudaChannelFormatKindFloat ||
                      texture.sampling.readMode == cudaReadModeNormalizedFloat) {}

  cudaTextureObject_t handle() const override { return reinterpret_cast<std::uintptr_t>(this); }

  std::uint32_t fetch(std::uint32_t form, unsigned result,
                      const std::array<std::uint32_t, 3>& coordinates, std::uint32_t layer) const {
    const unsigned dimensions = form & format::fetch_dimensions;
    const bool gathers = form & format::fetch_gathers;
    const bool by_index = form & format::fetch_by_index;
    if (texture_.type == cudaResourceTypeLinear) {
      const Offset x = by_index ? static_cast<std::int32_t>(coordinates[0])
                                : whole(std::bit_cast<float>(coordinates[0]));
      return x >= 0 && x < size_[0] ? texel({x, 0, 0}, result) : 0;
    }

    const bool filters = !by_index && texture_.sampling.filterMode == cudaFilterModeLinear;
    std::array<Neighbours, 3> around{};
    for (unsigned axis = 0; axis < dimensions; ++axis) {
      if (by_index)
        around[axis].index[0] = confine(axis, static_cast<std::int32_t>(coordinates[axis]));
      else
        around[axis] = locate(axis, std::bit_cast<float>(coordinates[axis]), filters || gathers);
    }
    if (texture_.layered) around[2].index[0] = std::min<Offset>(layer, size_[2] - 1);
    const auto corner = [&](unsigned bits) {
      return Index{around[0].index[bits & 1], around[1].index[bits >> 1 & 1],
                   around[2].index[bits >> 2]};
    };
    if (gathers) {
      constexpr std::array corners{2U, 3U, 1U, 0U};
      return texel(corner(corners[result]), form >> format::gathered_channel_shift);
    }
    if (!filters) return texel(corner(0), result);

    double sum = 0;
    for (unsigned bits = 0; bits < 1U << dimensions; ++bits) {
      double weight = 1;
      for (unsigned axis = 0; axis < dimensions; ++axis)
        weight *= bits >> axis & 1 ? around[axis].weight : 1 - around[axis].weight;
      if (weight > 0) sum += weight * std::bit_cast<float>(texel(corner(bits), result));
    }
    return std::bit_cast<std::uint32_t>(static_cast<float>(sum));
  }

private:
  /// Rounds down, and takes NaN as 0.
  static Offset whole(double value) {
    return std::isnan(value) ? 0
                             : static_cast<Offset>(std::floor(std::clamp(value, -0x1p50, 0x1p50)));
  }

  Neighbours locate(unsigned axis, float coordinate, bool between) const {
    const double position = texture_.sampling.normalizedCoords
                                ? coordinate * static_cast<float>(size_[axis])
                                : coordinate;
    if (!between) return {{confine(axis, whole(position))}};
    const Offset steps = whole((position - 0.5) * weight_steps + 0.5);
    const Offset first = floor_divide(steps, weight_steps);
    return {{confine(axis, first), confine(axis, first + 1)},
            static_cast<float>(steps - first * static_cast<Offset>(weight_steps)) / weight_steps};
  }

  Offset confine(unsigned axis, Offset index) const {
    const Offset size = size_[axis];
    if (index >= 0 && index < size) return index;
    const cudaTextureAddressMode mode = texture_.sampling.addressMode[axis];
    if (mode == cudaAddressModeBorder) return border;
    // Wrapping and mirroring need normalised coordinates, and otherwise clamp.
    if (mode == cudaAddressModeClamp || !texture_.sampling.normalizedCoords)
      return std::clamp<Offset>(index, 0, size - 1);
    if (mode == cudaAddressModeWrap) return index - round_down(index, size);
    const Offset folded = index - round_down(index, 2 * size);
    return folded < size ? folded : 2 * size - 1 - folded;
  }

  std::uint32_t texel(const Index& at, unsigned channel) const {
    if (channel >= channels_) return 0;
    if (at[0] == border || at[1] == border || at[2] == border)
      return std::bit_cast<std::uint32_t>(texture_.sampling.borderColor[channel]);
    const std::uintptr_t address = texture_.texels +
                                   (at[2] * size_[1] + at[1]) * texture_.row_pitch +
                                   (at[0] * channels_ + channel) * channel_bytes_;
    if (channel_bytes_ == 4) return load<std::uint32_t>(address);
    if (texture_.format.f == cudaChannelFormatKindFloat)
      return std::bit_cast<std::uint32_t>(from_half(load<std::uint16_t>(address)));

    const int range = 1 << 8 * channel_bytes_;
    const int highest = (texture_.format.f == cudaChannelFormatKindSigned ? range / 2 : range) - 1;
    int value = channel_bytes_ == 1 ? load<std::uint8_t>(address) : load<std::uint16_t>(address);
    if (value > highest) value -= range;
    if (!gives_floats_) return value;
    return std::bit_cast<std::uint32_t>(std::max(static_cast<float>(value) / highest, -1.0F));
  }

  TextureDescription texture_;
  unsigned channels_, channel_bytes_;
  Index size_;
  bool gives_floats_;
};

} // namespace

std::unique_ptr<Texture> make_sampler(const TextureDescription& description) {
  return std::make_unique<Sampler>(description);
}

std::uint32_t fetch_texel(std::uint64_t texture, std::uint32_t form, std::uint32_t result,
                          std::uint32_t x, std::uint32_t y, std::uint32_t z, std::uint32_t layer) {
  if (!texture)
    Worker::current().fail(cudaErrorIllegalAddress,
                           "a kernel fetched from a texture that is not bound");
  return reinterpret_cast<const Sampler*>(texture)->fetch(form, result, {x, y, z}, layer);
}

} // namespace mekong::cpu
