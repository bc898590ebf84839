// CUDA arrays and texture objects. An array is pitched device memory, tracked like any other.
#pragma once

#include "runtime/memory/address_space.h"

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

/// A texture object, and its like on the other devices. Or a surface object, as plans see it.
struct LiveTexture {
  struct Copy {
    std::unique_ptr<Texture> texture;
    std::optional<std::uint64_t> version{}; ///< Of the array's values, when it was last refreshed.
  };

  TextureObject object;
  TextureDescription description; ///< On the home device.
  SharedAllocation memory;        ///< A texture may outlive it.
  std::vector<Copy> copies;       ///< By device. Empty once it is destroyed.
  Surface* surface = nullptr;     ///< The home device's. Its `copies` then have no textures.
  /// A twin has written the array since the home GPU's own copy of it was made.
  bool is_outdated = false;

  /// Submits a device's copy of the array if that is outdated. All of it must be current there.
  void bring_up_to_date(std::size_t device);
  SurfaceLayout layout_on(std::size_t device) const;
  bool is_array() const { return description.type == cudaResourceTypeArray; }
  /// Its outermost axis, for fetches of this shape.
  TexelRows rows_for(TextureShape shape) const;
};

/// Unknown handles throw cudaErrorInvalidResourceHandle.
class Textures {
public:
  Textures(const Devices& devices, AddressSpace& memory) : devices_(devices), memory_(memory) {}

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

  /// Until it is removed, launches can be planned that use it.
  void add_surface(Surface& surface, const cudaResourceDesc& resource);
  void remove_surface(cudaSurfaceObject_t handle);

  /// Null if there is none.
  std::shared_ptr<LiveTexture> find_object(std::uint64_t handle, bool is_surface) const;
  /// A twin has written this array through a surface.
  void outdate(const Allocation& array);
  /// For work that may use any of them, once all memory is current on the home device.
  void bring_up_to_date();
  /// Whether that device's driver looks at a texture's memory when it makes one, and samples
  /// arrays in copies of its own.
  bool is_gpu(std::size_t device) const {
    return devices_[device]->traits().kind == DeviceKind::gpu;
  }
  bool has_gpus() const;
  /// On a GPU, the texture's memory must be backed.
  void create_copy(LiveTexture& texture, std::size_t device);

  /// The home device's textures that must be refreshed when the memory at `texels` has changed.
  std::vector<Texture*> sampling_array_at(const void* texels) const;
  /// Forgets everything, and leaves the arrays' memory to the caller.
  void clear();

private:
  TextureDescription describe(const cudaResourceDesc& resource) const;
  std::size_t bytes_from(const void* pointer) const;

  const Devices& devices_;
  AddressSpace& memory_;
  std::unordered_map<cudaArray_const_t, std::unique_ptr<Array>> arrays_;
  std::unordered_map<cudaTextureObject_t, std::shared_ptr<LiveTexture>> textures_, surfaces_;
  bool has_outdated_ = false;
};

} // namespace mekong
