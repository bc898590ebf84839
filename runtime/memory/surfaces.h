// Surface objects. They live on the home device, and twins do without them.
#pragma once

#include "runtime/memory/textures.h"

namespace mekong {

/// Unknown handles throw cudaErrorInvalidResourceHandle.
class Surfaces {
public:
  /// All objects over one array are this one, so that they see each other's writes.
  struct Entry {
    cudaResourceDesc resource;
    SharedAllocation memory; ///< A surface may outlive it.
    std::unique_ptr<Surface> surface;
    unsigned uses = 0;
  };

  Surfaces(Device& home, AddressSpace& memory, Textures& textures)
      : home_(home), memory_(memory), textures_(textures) {}

  Surface& create(const cudaResourceDesc& resource) {
    require(resource.resType == cudaResourceTypeArray);
    const Array& array = textures_.array(resource.res.array.array);
    const auto texels = reinterpret_cast<Address>(array.memory.ptr);
    Entry* entry = over(*memory_.find(texels));
    if (!entry) {
      std::unique_ptr<Surface> surface =
          home_.create_surface({resource.resType, texels, array.format, array.extent,
                                array.memory.pitch, (array.flags & cudaArrayLayered) != 0});
      const cudaSurfaceObject_t handle = surface->handle();
      entry = &(entries_[handle] = {resource, memory_.find(texels), std::move(surface)});
      textures_.add_surface(*entry->surface, resource);
    }
    ++entry->uses;
    return *entry->surface;
  }

  /// No queued work may use it.
  void destroy(cudaSurfaceObject_t handle) {
    if (--entry(handle).uses > 0) return;
    textures_.remove_surface(handle);
    entries_.erase(handle);
  }
  void clear() { entries_.clear(); }

  Entry& entry(cudaSurfaceObject_t handle) {
    require(entries_.contains(handle), cudaErrorInvalidResourceHandle);
    return entries_.at(handle);
  }
  /// Null if that is no array with a surface.
  Entry* over(const Allocation& memory) {
    for (auto& [handle, entry] : entries_)
      if (entry.memory.get() == &memory) return &entry;
    return nullptr;
  }
  /// Whether kernels write into copies that the device keeps, and not into the arrays' memory.
  bool are_copies() const { return !entries_.empty() && home_.traits().kind == DeviceKind::gpu; }

  /// Brings what kernels have written into the arrays' memory, and on to the textures over it.
  void write_back() {
    for (auto& [handle, entry] : entries_) {
      if (entry.memory->freed) continue;
      entry.surface->write_back();
      const auto* const texels = reinterpret_cast<const void*>(entry.memory->pointer());
      for (Texture* texture : textures_.sampling_array_at(texels)) texture->refresh();
    }
  }

private:
  Device& home_;
  AddressSpace& memory_;
  Textures& textures_;
  std::map<cudaSurfaceObject_t, Entry> entries_;
};

} // namespace mekong
