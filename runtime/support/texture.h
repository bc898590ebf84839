// Texture and surface objects. Their texels always lie in linear memory, those of a CUDA array too.
#pragma once

#include <surface_types.h>
#include <texture_types.h>

#include <cstddef>
#include <cstdint>

namespace mekong {

struct TextureDescription {
  cudaResourceType type = cudaResourceTypeLinear; ///< Linear, pitched, or an array.
  std::uintptr_t texels = 0;                      ///< Their address on the device.
  cudaChannelFormatDesc format{};
  cudaExtent extent{};       ///< In texels. As for cudaMalloc3DArray, an absent dimension is 0.
  std::size_t row_pitch = 0; ///< In bytes. Slices follow each other without a gap.
  bool layered = false;      ///< `extent.depth` counts layers.
  cudaTextureDesc sampling{};
};

/// No queued work may use it when it is destroyed.
class Texture {
public:
  virtual ~Texture() = default;
  /// What kernels on its device fetch through.
  virtual cudaTextureObject_t handle() const = 0;
  /// Called for an array at first, and whenever its texels have changed. A device that samples a
  /// copy of its own submits the update to its compute queue, where the texels are current by then.
  virtual void refresh() {}
};

/// No queued work may use it when it is destroyed.
class Surface {
public:
  virtual ~Surface() = default;
  virtual cudaSurfaceObject_t handle() const = 0;
  /// As for a `Texture`.
  virtual void refresh() {}
  /// Submits the opposite copy, for when kernels may have written to it.
  virtual void write_back() {}
};

} // namespace mekong
