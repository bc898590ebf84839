// Arrays, textures and surfaces. Kernels use them as those of CPU devices do.
#include "tests/stand_in/textures.h"

#include "runtime/cpu_image/sampler.h"
#include "runtime/cpu_image/surfaces.h"
#include "tests/stand_in/memory.h"

#include <algorithm>
#include <map>

namespace stand_in {
namespace {

struct Texture {
  Gpu* gpu;
  Address texels;
  std::unique_ptr<mekong::Texture> sampler;
};

auto& arrays = *new Handles<CUarray, Array>("array");
auto& textures = *new std::map<CUtexObject, Texture>;
auto& surfaces = *new std::map<CUsurfObject, std::pair<Gpu*, std::unique_ptr<mekong::Surface>>>;

cudaChannelFormatDesc format_of(CUarray_format format, unsigned channels) {
  // The formats count 8, 16 and 32 bits from 1 if they are unsigned, and from 8 if signed.
  const bool is_float = format >= CU_AD_FORMAT_HALF, is_signed = format >= CU_AD_FORMAT_SIGNED_INT8;
  const int bits = is_float ? format : 8 << (is_signed ? format - 8 : format - 1);
  return {bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0, channels > 3 ? bits : 0,
          is_float    ? cudaChannelFormatKindFloat
          : is_signed ? cudaChannelFormatKindSigned
                      : cudaChannelFormatKindUnsigned};
}

std::size_t texel_bytes(const cudaChannelFormatDesc& format) {
  return (format.x + format.y + format.z + format.w) / 8;
}

void expect_mapped(Address begin, std::size_t size) {
  for (Address at = begin; at < begin + size; at = block_at(at)->end)
    expect(block_at(at) && block_at(at)->is_reachable_from(current_gpu()),
           "unmapped address: a texture's memory must be there when it is created");
}

mekong::TextureDescription describe(const CUDA_RESOURCE_DESC& resource) {
  if (resource.resType == CU_RESOURCE_TYPE_ARRAY) {
    const Array& array = arrays[resource.res.array.hArray];
    const auto& [width, height, depth, format, channels, flags] = array.shape;
    return {cudaResourceTypeArray,       reinterpret_cast<Address>(array.texels.data()),
            format_of(format, channels), {width, height, depth},
            array.extent.width,          (flags & CUDA_ARRAY3D_LAYERED) != 0};
  }
  if (resource.resType == CU_RESOURCE_TYPE_LINEAR) {
    const auto& [texels, format, channels, size] = resource.res.linear;
    expect_mapped(texels, size);
    return {cudaResourceTypeLinear,
            texels,
            format_of(format, channels),
            {size / texel_bytes(format_of(format, channels)), 0, 0},
            size};
  }
  const auto& [texels, format, channels, width, height, pitch] = resource.res.pitch2D;
  expect_mapped(texels, (height - 1) * pitch + width * texel_bytes(format_of(format, channels)));
  return {cudaResourceTypePitch2D, texels, format_of(format, channels), {width, height, 0}, pitch};
}

cudaTextureDesc describe(const CUDA_TEXTURE_DESC& wanted) {
  cudaTextureDesc sampling{};
  for (int axis = 0; axis < 3; ++axis)
    sampling.addressMode[axis] = static_cast<cudaTextureAddressMode>(wanted.addressMode[axis]);
  sampling.filterMode = static_cast<cudaTextureFilterMode>(wanted.filterMode);
  sampling.readMode = wanted.flags & CU_TRSF_READ_AS_INTEGER ? cudaReadModeElementType
                                                             : cudaReadModeNormalizedFloat;
  sampling.normalizedCoords = (wanted.flags & CU_TRSF_NORMALIZED_COORDINATES) != 0;
  std::ranges::copy(wanted.borderColor, sampling.borderColor);
  return sampling;
}

PROVIDE(cuArray3DCreate, 3020) << [](CUarray* handle, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  const Extent extent{shape->Width * texel_bytes(format_of(shape->Format, shape->NumChannels)),
                      std::max<std::size_t>(shape->Height, 1),
                      std::max<std::size_t>(shape->Depth, 1)};
  *handle =
      arrays.add(new Array{&current_gpu(), *shape, extent,
                           std::vector<std::byte>(extent.width * extent.rows * extent.slices)});
};

PROVIDE(cuArrayDestroy, 2000) << [](CUarray handle) { arrays.remove(handle); };

PROVIDE(cuTexObjectCreate, 5000) << [](CUtexObject* handle, const CUDA_RESOURCE_DESC* resource,
                                       const CUDA_TEXTURE_DESC* sampling,
                                       const CUDA_RESOURCE_VIEW_DESC*) {
  mekong::TextureDescription description = describe(*resource);
  description.sampling = describe(*sampling);
  auto sampler = mekong::cpu::make_sampler(description);
  *handle = sampler->handle();
  textures[*handle] = {&current_gpu(), description.texels, std::move(sampler)};
  current_gpu().acquire("texture");
};

PROVIDE(cuTexObjectDestroy, 5000) << [](CUtexObject handle) {
  const auto entry = textures.extract(handle);
  expect(!entry.empty(), "this is not a live texture");
  entry.mapped().gpu->release("texture");
};

PROVIDE(cuSurfObjectCreate, 5000) << [](CUsurfObject* handle, const CUDA_RESOURCE_DESC* resource) {
  expect(resource->resType == CU_RESOURCE_TYPE_ARRAY &&
             (arrays[resource->res.array.hArray].shape.Flags & CUDA_ARRAY3D_SURFACE_LDST),
         "a surface needs an array that was made for one");
  auto surface = mekong::cpu::make_surface(describe(*resource));
  *handle = surface->handle();
  surfaces[*handle] = {&current_gpu(), std::move(surface)};
  current_gpu().acquire("surface");
};

PROVIDE(cuSurfObjectDestroy, 5000) << [](CUsurfObject handle) {
  const auto entry = surfaces.extract(handle);
  expect(!entry.empty(), "this is not a live surface");
  entry.mapped().first->release("surface");
};

} // namespace

Array& array_at(CUarray handle) { return arrays[handle]; }

/// Where a texture's texels are, for tests.
extern "C" Address stand_in_texels(CUtexObject handle) { return textures.at(handle).texels; }

} // namespace stand_in
