#include "runtime/devices/gpu/moves.h"

#include <algorithm>
#include <utility>

namespace mekong::gpu {
namespace {

void* host_pointer(const Layout& layout) { return reinterpret_cast<void*>(layout.offset); }

Offset rows_per_slice(const Shape& shape, const Layout& layout) {
  return shape.slices > 1 ? layout.slice_pitch / layout.row_pitch : shape.rows;
}

/// The 3-D calls serve for 2-D too, because cuMemcpy2DAsync may reject a pitch that the driver did
/// not choose.
template <class Description>
Description describe_copy(const BoxCopy& piece, bool from_host, bool to_host) {
  const auto& [shape, from, to] = piece;
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): both types are set below.
  Description copy{};
  copy.WidthInBytes = shape.width;
  copy.Height = shape.rows;
  copy.Depth = shape.slices;

  copy.srcMemoryType = from_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  copy.srcHost = from_host ? host_pointer(from) : nullptr;
  copy.srcDevice = from_host ? 0 : from.offset;
  copy.srcPitch = from.row_pitch;
  copy.srcHeight = rows_per_slice(shape, from);

  copy.dstMemoryType = to_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  copy.dstHost = to_host ? host_pointer(to) : nullptr;
  copy.dstDevice = to_host ? 0 : to.offset;
  copy.dstPitch = to.row_pitch;
  copy.dstHeight = rows_per_slice(shape, to);
  return copy;
}

void copy_run(const BoxCopy& run, const Route& route, CUstream stream) {
  const auto [from, to, is_between_peers, is_staged] = route;
  const Offset source = run.from.offset, target = run.to.offset, bytes = run.shape.width;
  if (!from)
    driver().cuMemcpyHtoDAsync(target, host_pointer(run.from), bytes, stream);
  else if (!to)
    driver().cuMemcpyDtoHAsync(host_pointer(run.to), source, bytes, stream);
  else if (!is_between_peers)
    driver().cuMemcpyDtoDAsync(target, source, bytes, stream);
  else
    driver().cuMemcpyPeerAsync(target, to->context(), source, from->context(), bytes, stream);
}

CUDA_MEMCPY3D describe_copy_to_array(const BoxCopy& piece, CUarray array, const Shape& whole) {
  auto copy = describe_copy<CUDA_MEMCPY3D>(piece, false, false);
  copy.srcPitch = std::max(copy.srcPitch, copy.WidthInBytes);
  // `cut` has made rows of slices that have one row each.
  if (whole.rows == 1) {
    copy.Depth = std::exchange(copy.Height, 1);
    copy.srcHeight = 1;
  }
  const Offset row = piece.to.offset / whole.width;
  copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.dstArray = array;
  copy.dstDevice = copy.dstPitch = copy.dstHeight = 0;
  copy.dstXInBytes = piece.to.offset % whole.width;
  copy.dstY = row % whole.rows;
  copy.dstZ = row / whole.rows;
  return copy;
}

} // namespace

void copy_piece(const BoxCopy& piece, const Route& route, CUstream stream) {
  if (piece.shape.rows == 1) return copy_run(piece, route, stream);
  const auto [from, to, is_between_peers, is_staged] = route;
  if (!is_between_peers) {
    const auto copy = describe_copy<CUDA_MEMCPY3D>(piece, !from, !to);
    return driver().cuMemcpy3DAsync(&copy, stream);
  }
  auto copy = describe_copy<CUDA_MEMCPY3D_PEER>(piece, false, false);
  copy.srcContext = from->context();
  copy.dstContext = to->context();
  driver().cuMemcpy3DPeerAsync(&copy, stream);
}

void copy_to_array(const BoxCopy& piece, CUarray array, const Shape& whole, CUstream stream) {
  const CUDA_MEMCPY3D copy = describe_copy_to_array(piece, array, whole);
  driver().cuMemcpy3DAsync(&copy, stream);
}

void copy_from_array(const BoxCopy& piece, CUarray array, const Shape& whole, CUstream stream) {
  CUDA_MEMCPY3D copy = describe_copy_to_array(piece, array, whole);
  std::swap(copy.srcMemoryType, copy.dstMemoryType);
  std::swap(copy.srcArray, copy.dstArray);
  std::swap(copy.srcDevice, copy.dstDevice);
  std::swap(copy.srcPitch, copy.dstPitch);
  std::swap(copy.srcHeight, copy.dstHeight);
  std::swap(copy.srcXInBytes, copy.dstXInBytes);
  std::swap(copy.srcY, copy.dstY);
  std::swap(copy.srcZ, copy.dstZ);
  driver().cuMemcpy3DAsync(&copy, stream);
}

void fill_piece(const BoxCopy& piece, std::uint8_t value, CUstream stream) {
  const auto& [shape, unused, target] = piece;
  if (shape.rows == 1)
    driver().cuMemsetD8Async(target.offset, value, shape.width, stream);
  else
    driver().cuMemsetD2D8Async(target.offset, target.row_pitch, value, shape.width, shape.rows,
                               stream);
}

} // namespace mekong::gpu
