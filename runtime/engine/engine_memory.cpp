// The members of `Engine` that make and destroy memory, and the objects that sample it.
#include "runtime/engine/engine_parts.h"

namespace mekong {

void* Engine::allocate(MemoryKind kind, std::size_t bytes) {
  const auto guard = lock();
  if (bytes == 0) return nullptr;
  if (parts_->recovery) parts_->recovery->make_room(bytes);
  const bool recycles = kind == MemoryKind::device && parts_->recycles();
  if (!recycles) parts_->pool.make_room(bytes);
  const SharedAllocation allocation =
      recycles ? parts_->pool.allocate_recycled(bytes) : parts_->memory.allocate(kind, bytes);
  parts_->adopt_or([&] { parts_->memory.free(*allocation); });
  const Address pointer = allocation->pointer();
  log(Topic::operations, "allocate {} bytes at {:#x}", bytes, pointer);
  return reinterpret_cast<void*>(pointer);
}

void Engine::free(void* pointer, bool pinned) {
  if (!pointer) return throw_fault();
  drain();
  const auto guard = lock();
  const SharedAllocation allocation = parts_->owned(pointer);
  require((allocation->kind == MemoryKind::pinned) == pinned);
  if (parts_->recovery && parts_->recovery->keeps(allocation)) return;
  if (allocation->kind == MemoryKind::device && parts_->recycles())
    parts_->pool.free_recycled(allocation, parts_->scheduler.machine().has_equal_gpus());
  else
    parts_->memory.free(*allocation);
}

void* Engine::allocate_ordered(std::size_t bytes, std::optional<cudaStream_t> handle) {
  const auto guard = lock();
  Stream* const stream = handle ? &streams().follow(*handle) : nullptr;
  if (bytes == 0) return nullptr;
  return reinterpret_cast<void*>(parts_->dispatcher.allocate(bytes, stream)->pointer());
}

void Engine::free_ordered(void* pointer, std::optional<cudaStream_t> handle) {
  const auto guard = lock();
  Stream* const stream = handle ? &streams().follow(*handle) : nullptr;
  if (!pointer) return;
  const SharedAllocation allocation = parts_->owned(pointer);
  require(allocation->kind == MemoryKind::device);
  parts_->dispatcher.free(allocation, stream);
}

void Engine::register_host(void* memory, std::size_t bytes) {
  const auto guard = lock();
  parts_->memory.register_host(reinterpret_cast<Address>(memory), bytes);
}

void Engine::unregister_host(void* memory) {
  drain();
  const auto guard = lock();
  const SharedAllocation allocation = parts_->memory.find(reinterpret_cast<Address>(memory));
  require(allocation && allocation->base == reinterpret_cast<Address>(memory) &&
              allocation->kind == MemoryKind::pinned && parts_->memory.is_borrowed(*allocation),
          cudaErrorHostMemoryNotRegistered);
  parts_->memory.free(*allocation);
}

void Engine::advise(const void* pointer, std::size_t bytes, cudaMemoryAdvise advice,
                    bool names_host) {
  const auto guard = lock();
  const auto [allocation, range] = parts_->managed(pointer, bytes);
  parts_->prefetcher.advise(*allocation, range, advice, names_host);
}

void Engine::prefetch(const void* pointer, std::size_t bytes, bool to_host, cudaStream_t handle) {
  const auto guard = lock();
  const auto [allocation, range] = parts_->managed(pointer, bytes);
  parts_->dispatcher.prefetch(allocation, range, to_host, streams().follow(handle));
}

std::optional<MemoryExtent> Engine::find(const void* pointer) {
  const auto guard = lock();
  const auto address = reinterpret_cast<Address>(pointer);
  const SharedAllocation allocation = parts_->memory.find(address);
  if (!allocation || allocation->is_retired) return std::nullopt;
  const std::size_t size = allocation->bounds.payload.size();
  if (address - allocation->pointer() >= size) return std::nullopt;
  return MemoryExtent{allocation->kind, reinterpret_cast<void*>(allocation->pointer()), size};
}

cudaArray_t Engine::create_array(const cudaChannelFormatDesc& format, cudaExtent extent,
                                 unsigned flags) {
  const auto guard = lock();
  const cudaArray_t array = parts_->textures.create_array(format, extent, flags);
  parts_->adopt_or([&] { parts_->textures.destroy(array); });
  return array;
}

void Engine::destroy(cudaArray_const_t array) {
  drain();
  const auto guard = lock();
  parts_->uncover();
  parts_->textures.destroy(array);
}

Array Engine::array(cudaArray_const_t handle) {
  const auto guard = lock();
  return parts_->textures.array(handle);
}

cudaTextureObject_t Engine::create_texture(const TextureObject& object) {
  const auto guard = lock();
  Textures& textures = parts_->textures;
  const void* const texels = textures.texels_of(object.resource);
  const SharedAllocation allocation = parts_->memory.find(reinterpret_cast<Address>(texels));
  if (textures.is_gpu(0) && !parts_->pager.try_map(allocation, Place::home))
    parts_->dispatcher.run_at_home("texture creation", allocation, [] {});
  const cudaTextureObject_t handle = textures.create_texture(object);
  if (!textures.sampling_array_at(texels).empty())
    parts_->dispatcher.run_at_home("texture update", allocation, [&] {
      for (Texture* texture : textures.sampling_array_at(texels)) texture->refresh();
    });
  return handle;
}

void Engine::destroy(cudaTextureObject_t texture) {
  drain();
  const auto guard = lock();
  parts_->uncover();
  parts_->textures.destroy(texture);
}

TextureObject Engine::texture(cudaTextureObject_t handle) {
  const auto guard = lock();
  return parts_->textures.texture(handle);
}

cudaSurfaceObject_t Engine::create_surface(const cudaResourceDesc& resource) {
  const auto guard = lock();
  Surface& surface = parts_->surfaces.create(resource);
  try {
    if (parts_->surfaces.are_copies())
      parts_->dispatcher.run_at_home("surface update",
                                     parts_->surfaces.entry(surface.handle()).memory,
                                     [&] { surface.refresh(); });
  } catch (const Error&) {
    parts_->surfaces.destroy(surface.handle());
    throw;
  }
  return surface.handle();
}

void Engine::destroy_surface(cudaSurfaceObject_t handle) {
  drain();
  const auto guard = lock();
  parts_->surfaces.destroy(handle);
}

cudaResourceDesc Engine::surface_resource(cudaSurfaceObject_t handle) {
  const auto guard = lock();
  return parts_->surfaces.entry(handle).resource;
}

} // namespace mekong
