// CUDA arrays and texture objects. An array is pitched device memory, tracked like any other.
#pragma once

#include "runtime/engine/address_space.h"

#include <unordered_map>

namespace mekong {

struct Array {
  cudaChannelFormatDesc format{};
  cudaExtent extent{}; ///< In texels. An absent dimension is 0.
  unsigned flags = 0;
  cudaPitchedPtr memory{}; ///< Its `xsize` is the bytes of a row.

  std::size_t texel_bytes() const { return memory.xsize / extent.width; }
};

struct TextureObject {
  cudaResourceDesc resource{};
  cudaTextureDesc sampling{};
};

/// Unknown handles throw cudaErrorInvalidResourceHandle.
class Textures {
public:
  Textures(Device& home, AddressSpace& memory) : home_(home), memory_(memory) {}

  cudaArray_t create_array(const cudaChannelFormatDesc& format, cudaExtent extent, unsigned flags);
  void destroy(cudaArray_const_t handle);
  const Array& array(cudaArray_const_t handle) const;

  /// The start of the memory that such a texture samples. Throws if the description is invalid.
  const void* texels_of(const cudaResourceDesc& resource) const {
    return reinterpret_cast<const void*>(describe(resource).texels);
  }
  cudaTextureObject_t create_texture(const TextureObject& object);
  /// No queued work may use it.
  void destroy(cudaTextureObject_t handle);
  const TextureObject& texture(cudaTextureObject_t handle) const;

  /// The textures over the array whose memory starts at `texels`.
  std::vector<Texture*> sampling_array_at(const void* texels) const;
  /// Forgets everything, and leaves the arrays' memory to the caller.
  void clear();

private:
  struct Entry {
    TextureObject object;
    const void* array_texels;
    std::unique_ptr<Texture> texture;
  };

  TextureDescription describe(const cudaResourceDesc& resource) const;
  std::size_t bytes_from(const void* pointer) const;

  Device& home_;
  AddressSpace& memory_;
  std::unordered_map<cudaArray_const_t, std::unique_ptr<Array>> arrays_;
  std::unordered_map<cudaTextureObject_t, Entry> textures_;
};

} // namespace mekong
