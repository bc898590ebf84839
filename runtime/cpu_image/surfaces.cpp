#include "runtime/cpu_image/surfaces.h"

#include "runtime/cpu_image/texture_format.h"
#include "runtime/cpu_image/worker.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace mekong::cpu {
namespace {

using format::SurfaceAccess;

class SurfaceInPlace final : public Surface {
public:
  explicit SurfaceInPlace(const TextureDescription& array)
      : texels_(reinterpret_cast<std::byte*>(array.texels)), pitch_(array.row_pitch),
        row_bytes_(array.extent.width *
                   (array.format.x + array.format.y + array.format.z + array.format.w) / 8),
        rows_(std::max<std::size_t>(array.extent.height, 1)),
        slices_(std::max<std::size_t>(array.extent.depth, 1)) {}

  cudaSurfaceObject_t handle() const override { return reinterpret_cast<std::uintptr_t>(this); }

  /// Null if the access lies outside, and is to be left out.
  std::byte* locate(std::array<std::int64_t, 3> place, SurfaceAccess access) const {
    const std::int64_t bytes = std::int64_t{access.element_bytes} * access.element_count;
    if (place[0] % bytes != 0)
      Worker::current().fail(cudaErrorMisalignedAddress,
                             "the x coordinate of a surface is no multiple of the access's bytes");
    const std::array last{row_bytes_ / bytes * bytes - bytes, rows_ - 1, slices_ - 1};
    for (const unsigned axis : {0, 1, 2}) {
      if (place[axis] >= 0 && place[axis] <= last[axis]) continue;
      if (access.boundary == SurfaceAccess::trap)
        Worker::current().fail(cudaErrorIllegalAddress, "an access lies outside of its surface");
      if (access.boundary == SurfaceAccess::zero || last[axis] < 0) return nullptr;
      place[axis] = std::clamp<std::int64_t>(place[axis], 0, last[axis]);
    }
    return texels_ + (place[2] * rows_ + place[1]) * pitch_ + place[0] +
           std::int64_t{access.element} * access.element_bytes;
  }

private:
  std::byte* texels_;
  std::int64_t pitch_, row_bytes_, rows_, slices_;
};

const SurfaceInPlace& surface_at(std::uint64_t handle) {
  if (!handle) Worker::current().fail(cudaErrorIllegalAddress, "a kernel used a null surface");
  return *reinterpret_cast<const SurfaceInPlace*>(handle);
}

} // namespace

std::unique_ptr<Surface> make_surface(const TextureDescription& array) {
  return std::make_unique<SurfaceInPlace>(array);
}

std::uint64_t read_surface(std::uint64_t surface, std::int32_t x, std::int32_t y, std::int32_t z,
                           std::uint32_t form) {
  const auto access = std::bit_cast<SurfaceAccess>(form);
  std::uint64_t value = 0;
  if (const std::byte* element = surface_at(surface).locate({x, y, z}, access))
    std::memcpy(&value, element, access.element_bytes);
  return value;
}

void write_surface(std::uint64_t surface, std::int32_t x, std::int32_t y, std::int32_t z,
                   std::uint32_t form, std::uint64_t value) {
  const auto access = std::bit_cast<SurfaceAccess>(form);
  if (std::byte* element = surface_at(surface).locate({x, y, z}, access))
    std::memcpy(element, &value, access.element_bytes);
}

} // namespace mekong::cpu
