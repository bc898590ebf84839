#include "runtime/devices/gpu/gpu_texture.h"

#include "runtime/devices/gpu/moves.h"

#include <algorithm>

namespace mekong::gpu {
namespace {

unsigned channel_count(const cudaChannelFormatDesc& format) {
  return (format.x > 0) + (format.y > 0) + (format.z > 0) + (format.w > 0);
}

CUarray_format channel_format(const cudaChannelFormatDesc& format) {
  const struct {
    cudaChannelFormatKind kind;
    int bits;
    CUarray_format format;
  } formats[] = {
      {cudaChannelFormatKindUnsigned, 8, CU_AD_FORMAT_UNSIGNED_INT8},
      {cudaChannelFormatKindUnsigned, 16, CU_AD_FORMAT_UNSIGNED_INT16},
      {cudaChannelFormatKindUnsigned, 32, CU_AD_FORMAT_UNSIGNED_INT32},
      {cudaChannelFormatKindSigned, 8, CU_AD_FORMAT_SIGNED_INT8},
      {cudaChannelFormatKindSigned, 16, CU_AD_FORMAT_SIGNED_INT16},
      {cudaChannelFormatKindSigned, 32, CU_AD_FORMAT_SIGNED_INT32},
      {cudaChannelFormatKindFloat, 16, CU_AD_FORMAT_HALF},
      {cudaChannelFormatKindFloat, 32, CU_AD_FORMAT_FLOAT},
  };
  for (const auto& known : formats)
    if (known.kind == format.f && known.bits == format.x) return known.format;
  throw Error(cudaErrorInvalidChannelDescriptor, "GPUs do not support this texture's format");
}

/// The two APIs number their modes alike.
CUDA_TEXTURE_DESC sampling_of(const cudaTextureDesc& wanted) {
  CUDA_TEXTURE_DESC sampling{};
  for (int axis = 0; axis < 3; ++axis)
    sampling.addressMode[axis] = static_cast<CUaddress_mode>(wanted.addressMode[axis]);
  sampling.filterMode = static_cast<CUfilter_mode>(wanted.filterMode);
  sampling.maxAnisotropy = wanted.maxAnisotropy;
  std::ranges::copy(wanted.borderColor, sampling.borderColor);
  if (wanted.readMode == cudaReadModeElementType) sampling.flags |= CU_TRSF_READ_AS_INTEGER;
  if (wanted.normalizedCoords) sampling.flags |= CU_TRSF_NORMALIZED_COORDINATES;
  if (wanted.sRGB) sampling.flags |= CU_TRSF_SRGB;
  return sampling;
}

Offset row_bytes(const TextureDescription& description) {
  return description.extent.width * channel_count(description.format) * description.format.x / 8;
}

/// One of the driver's arrays, which mirrors texels in linear memory.
class ArrayCopy {
public:
  ArrayCopy(GpuDevice& device, const TextureDescription& description, unsigned flags)
      : device_(device), description_(description), array_(device.gpu(), [&](CUarray* array) {
          const auto [width, height, depth] = description.extent;
          const CUDA_ARRAY3D_DESCRIPTOR shape{
              width,
              height,
              depth,
              channel_format(description.format),
              channel_count(description.format),
              flags | (description.layered ? CUDA_ARRAY3D_LAYERED : 0U)};
          driver().cuArray3DCreate(array, &shape);
        }) {}

  CUDA_RESOURCE_DESC resource() const {
    CUDA_RESOURCE_DESC resource{};
    resource.resType = CU_RESOURCE_TYPE_ARRAY;
    resource.res.array.hArray = array_;
    return resource;
  }

  /// Submits `copy_to_array` or `copy_from_array` for all of it.
  void copy_with(decltype(&copy_to_array) copy) const {
    const cudaExtent& extent = description_.extent;
    const Shape shape{row_bytes(description_), std::max<Offset>(extent.height, 1),
                      std::max<Offset>(extent.depth, 1)};
    const Offset pitch = std::max<Offset>(description_.row_pitch, shape.width);
    const Layout texels{static_cast<Offset>(description_.texels), pitch, pitch * shape.rows};
    std::vector<BoxCopy> pieces;
    cut({shape, texels, {0, shape.width, shape.width * shape.rows}},
        {[&](Address address) { return device_.memory().room_at(address); }}, pieces);
    device_.compute_queue().submit(
        [copy, pieces, shape, array = CUarray{array_}](CUstream stream) {
          for (const BoxCopy& piece : pieces) copy(piece, array, shape, stream);
        },
        pieces.size());
  }

private:
  GpuDevice& device_;
  TextureDescription description_;
  Owned<CUarray, &Driver::cuArrayDestroy> array_;
};

class GpuSurface final : public Surface {
public:
  GpuSurface(GpuDevice& device, const TextureDescription& description)
      : array_(device, description, CUDA_ARRAY3D_SURFACE_LDST),
        object_(device.gpu(), [&](CUsurfObject* object) {
          const CUDA_RESOURCE_DESC resource = array_.resource();
          driver().cuSurfObjectCreate(object, &resource);
        }) {}

  cudaSurfaceObject_t handle() const override { return object_; }
  void refresh() override { array_.copy_with(copy_to_array); }
  void write_back() override { array_.copy_with(copy_from_array); }

private:
  ArrayCopy array_;
  Owned<CUsurfObject, &Driver::cuSurfObjectDestroy> object_;
};

class GpuTexture final : public Texture {
public:
  GpuTexture(GpuDevice& device, const TextureDescription& description)
      : device_(device), description_(description) {
    const CUDA_RESOURCE_DESC resource = make_resource();
    const CUDA_TEXTURE_DESC sampling = sampling_of(description.sampling);
    object_.emplace(device.gpu(), [&](CUtexObject* object) {
      driver().cuTexObjectCreate(object, &resource, &sampling, nullptr);
    });
  }

  cudaTextureObject_t handle() const override { return *object_; }

  void refresh() override {
    if (array_) array_->copy_with(copy_to_array);
  }

private:
  CUDA_RESOURCE_DESC make_resource() {
    const CUarray_format format = channel_format(description_.format);
    const unsigned channels = channel_count(description_.format);
    const auto [width, height, depth] = description_.extent;
    CUDA_RESOURCE_DESC resource{};
    if (description_.type == cudaResourceTypeLinear) {
      resource.resType = CU_RESOURCE_TYPE_LINEAR;
      resource.res.linear = {description_.texels, format, channels,
                             static_cast<std::size_t>(row_bytes(description_))};
    } else if (description_.type == cudaResourceTypePitch2D) {
      resource.resType = CU_RESOURCE_TYPE_PITCH2D;
      resource.res.pitch2D = {description_.texels,   format, channels, width, height,
                              description_.row_pitch};
    } else {
      resource = array_.emplace(device_, description_, 0).resource();
    }
    return resource;
  }

  GpuDevice& device_;
  TextureDescription description_;
  std::optional<ArrayCopy> array_;
  std::optional<Owned<CUtexObject, &Driver::cuTexObjectDestroy>> object_;
};

} // namespace

std::unique_ptr<Texture> make_texture(GpuDevice& device, const TextureDescription& description) {
  return std::make_unique<GpuTexture>(device, description);
}

std::unique_ptr<Surface> make_surface(GpuDevice& device, const TextureDescription& array) {
  return std::make_unique<GpuSurface>(device, array);
}

} // namespace mekong::gpu
