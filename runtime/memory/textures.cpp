#include "runtime/memory/textures.h"

#include "runtime/operations/limits.h"

#include <algorithm>
#include <utility>

namespace mekong {
namespace {

/// Throws unless it is 1, 2 or 4 equal channels of plain numbers.
std::size_t texel_bytes(const cudaChannelFormatDesc& format) {
  if (format.f > cudaChannelFormatKindNone)
    throw Error(cudaErrorNotSupported, "compressed and normalised channel kinds are not supported");
  const int bits = format.x, channels = format.w ? 4 : format.y ? 2 : 1;
  require(format.f != cudaChannelFormatKindNone &&
              (bits == 16 || bits == 32 || (bits == 8 && format.f != cudaChannelFormatKindFloat)) &&
              format.y == (channels > 1 ? bits : 0) && format.z == format.w &&
              format.w == (channels > 2 ? bits : 0),
          cudaErrorInvalidChannelDescriptor);
  return channels * bits / 8;
}

void check_sampling(const TextureDescription& texture) {
  const cudaTextureDesc& sampling = texture.sampling;
  if (sampling.sRGB) throw Error(cudaErrorNotSupported, "sRGB textures are not supported");
  const bool holds_floats = texture.format.f == cudaChannelFormatKindFloat;
  const bool normalises = sampling.readMode == cudaReadModeNormalizedFloat;
  require(!normalises || holds_floats || texture.format.x < 32, cudaErrorInvalidNormSetting);
  require(sampling.filterMode == cudaFilterModePoint || holds_floats || normalises ||
              texture.type == cudaResourceTypeLinear,
          cudaErrorInvalidFilterSetting);
}

template <class Map>
auto& find(Map& objects, typename Map::key_type handle) {
  const auto found = objects.find(handle);
  require(found != objects.end(), cudaErrorInvalidResourceHandle);
  return found->second;
}

} // namespace

cudaArray_t Textures::create_array(const cudaChannelFormatDesc& format, cudaExtent extent,
                                   unsigned flags) {
  if (flags & ~(cudaArrayLayered | cudaArrayTextureGather | cudaArraySurfaceLoadStore))
    throw Error(cudaErrorNotSupported, "cubemap and sparse arrays are not supported");
  require(extent.width > 0 &&
          std::max({extent.width, extent.height, extent.depth}) <= limits::texture_side &&
          (flags & cudaArrayLayered ? extent.depth > 0 : extent.height > 0 || extent.depth == 0));
  const std::size_t row = extent.width * texel_bytes(format);
  const std::size_t pitch = round_up(row, limits::texture_pitch_alignment);
  const std::size_t rows = std::max<std::size_t>(extent.height, 1);
  const Address texels =
      memory_.allocate(MemoryKind::device, pitch * rows * std::max<std::size_t>(extent.depth, 1))
          ->pointer();
  auto array = std::make_unique<Array>(
      Array{format, extent, flags, {reinterpret_cast<void*>(texels), pitch, row, rows}});
  const auto handle = reinterpret_cast<cudaArray_t>(array.get());
  arrays_[handle] = std::move(array);
  return handle;
}

void Textures::destroy(cudaArray_const_t handle) {
  const void* const texels = array(handle).memory.ptr;
  memory_.free(*memory_.find(reinterpret_cast<Address>(texels)));
  arrays_.erase(handle);
}

const Array& Textures::array(cudaArray_const_t handle) const { return *find(arrays_, handle); }

/// Up to the end of the allocation.
std::size_t Textures::bytes_from(const void* pointer) const {
  const auto address = reinterpret_cast<Address>(pointer);
  const SharedAllocation allocation = memory_.find(address);
  require(allocation != nullptr);
  const std::size_t size = allocation->bounds.payload.size();
  require(address - allocation->pointer() < size);
  return size - (address - allocation->pointer());
}

TextureDescription Textures::describe(const cudaResourceDesc& resource) const {
  const auto address = [](const void* pointer) { return reinterpret_cast<Address>(pointer); };
  if (resource.resType == cudaResourceTypeArray) {
    const Array& source = array(resource.res.array.array);
    return {resource.resType, address(source.memory.ptr), source.format,
            source.extent,    source.memory.pitch,        (source.flags & cudaArrayLayered) != 0};
  }
  if (resource.resType == cudaResourceTypeLinear) {
    // Old programs bind without a size, which stands for the largest that there is.
    const auto& [texels, format, size] = resource.res.linear;
    const std::size_t bytes = std::min(size, bytes_from(texels));
    require(bytes >= texel_bytes(format));
    return {resource.resType, address(texels), format, {bytes / texel_bytes(format), 0, 0}, bytes};
  }
  if (resource.resType != cudaResourceTypePitch2D)
    throw Error(cudaErrorNotSupported, "mipmapped textures are not supported");
  const auto& [texels, format, width, height, pitch] = resource.res.pitch2D;
  const std::size_t row = width * texel_bytes(format), room = bytes_from(texels);
  require(width > 0 && height > 0 && std::max(width, height) <= limits::texture_side &&
          row <= std::min(pitch, room) && height - 1 <= (room - row) / pitch);
  return {resource.resType, address(texels), format, {width, height, 0}, pitch};
}

cudaTextureObject_t Textures::create_texture(const TextureObject& object) {
  TextureDescription description = describe(object.resource);
  description.sampling = object.sampling;
  check_sampling(description);
  auto texture =
      std::make_shared<LiveTexture>(object, description, memory_.find(description.texels));
  texture->copies.resize(devices_.size());
  create_copy(*texture, 0);
  const cudaTextureObject_t handle = texture->copies.front().texture->handle();
  textures_[handle] = std::move(texture);
  return handle;
}

bool Textures::has_gpus() const {
  return std::ranges::any_of(
      devices_, [](const auto& device) { return device->traits().kind == DeviceKind::gpu; });
}

void Textures::create_copy(LiveTexture& texture, std::size_t device) {
  TextureDescription description = texture.description;
  if (device > 0)
    description.texels += texture.memory->replicas[device].base - texture.memory->base;
  texture.copies[device].texture = devices_[device]->create_texture(description);
}

void Textures::destroy(cudaTextureObject_t handle) {
  find(textures_, handle)->copies.clear();
  textures_.erase(handle);
}

const TextureObject& Textures::texture(cudaTextureObject_t handle) const {
  return find(textures_, handle)->object;
}

void Textures::add_surface(Surface& surface, const cudaResourceDesc& resource) {
  const TextureDescription description = describe(resource);
  surfaces_[surface.handle()] = std::make_shared<LiveTexture>(
      TextureObject{resource}, description, memory_.find(description.texels),
      std::vector<LiveTexture::Copy>(devices_.size()), &surface);
}

void Textures::remove_surface(cudaSurfaceObject_t handle) {
  surfaces_.extract(handle).mapped()->copies.clear();
}

std::shared_ptr<LiveTexture> Textures::find_object(std::uint64_t handle, bool is_surface) const {
  const auto& objects = is_surface ? surfaces_ : textures_;
  const auto found = objects.find(handle);
  return found == objects.end() ? nullptr : found->second;
}

void Textures::outdate(const Allocation& array) {
  if (!is_gpu(0)) return;
  has_outdated_ = true;
  for (const auto* objects : {&textures_, &surfaces_})
    for (const auto& [handle, object] : *objects)
      object->is_outdated |= object->memory.get() == &array;
}

void Textures::bring_up_to_date() {
  if (!std::exchange(has_outdated_, false)) return;
  for (const auto* objects : {&textures_, &surfaces_})
    for (const auto& [handle, object] : *objects) object->bring_up_to_date(0);
}

std::vector<Texture*> Textures::sampling_array_at(const void* texels) const {
  std::vector<Texture*> found;
  for (const auto& [handle, texture] : textures_)
    if (is_gpu(0) && texture->is_array() && !texture->memory->freed &&
        texture->description.texels == reinterpret_cast<Address>(texels))
      found.push_back(texture->copies.front().texture.get());
  return found;
}

void Textures::clear() {
  for (auto* objects : {&textures_, &surfaces_}) {
    for (const auto& [handle, object] : *objects) object->copies.clear();
    objects->clear();
  }
  arrays_.clear();
}

void LiveTexture::bring_up_to_date(std::size_t device) {
  if (device > 0) {
    KnownValues& values = memory->values;
    values.watch(memory->bounds.padded);
    if (std::exchange(copies[device].version, values.version()) != values.version())
      copies[device].texture->refresh();
    return;
  }
  // The home device's copy is also refreshed whenever the program writes the array.
  if (!std::exchange(is_outdated, false) || memory->freed) return;
  surface ? surface->refresh() : copies.front().texture->refresh();
}

SurfaceLayout LiveTexture::layout_on(std::size_t device) const {
  const auto [width, height, depth] = description.extent;
  return {description.texels + memory->replicas[device].base - memory->base, description.row_pitch,
          width * texel_bytes(description.format), std::max<std::size_t>(height, 1),
          std::max<std::size_t>(depth, 1)};
}

TexelRows LiveTexture::rows_for(TextureShape shape) const {
  const auto& [type, texels, format, extent, row_pitch, layered, sampling] = description;
  const auto pitch = static_cast<Offset>(row_pitch);
  const TextureShape own = layered         ? TextureShape::layers
                           : extent.depth  ? TextureShape::volume
                           : extent.height ? TextureShape::plane
                                           : TextureShape::line;
  TexelRows rows =
      own == TextureShape::line ? TexelRows{Offset(extent.width), Offset(texel_bytes(format))}
      : own == TextureShape::plane
          ? TexelRows{Offset(extent.height), pitch}
          : TexelRows{Offset(extent.depth), pitch * std::max<Offset>(1, Offset(extent.height))};
  if (surface && own == TextureShape::line)
    rows = {.count = round_up(rows.count * rows.bytes, surface_step_bytes) / surface_step_bytes,
            .bytes = surface_step_bytes,
            .is_ragged = rows.count * rows.bytes % surface_step_bytes != 0};
  rows.is_indivisible = shape != own;
  // Those are picked by integers.
  if (layered || type == cudaResourceTypeLinear) return rows;
  rows.is_normalised = sampling.normalizedCoords;
  rows.is_filtered = sampling.filterMode == cudaFilterModeLinear;
  const cudaTextureAddressMode mode = sampling.addressMode[own == TextureShape::line    ? 0
                                                           : own == TextureShape::plane ? 1
                                                                                        : 2];
  if (rows.is_normalised && mode == cudaAddressModeWrap) rows.beyond = TexelRows::Beyond::wrap;
  if (rows.is_normalised && mode == cudaAddressModeMirror) rows.beyond = TexelRows::Beyond::mirror;
  return rows;
}

} // namespace mekong
