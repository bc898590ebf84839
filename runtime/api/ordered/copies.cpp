// Copies and fills. Each is a 3-D one with some extents of 1.
#include "runtime/api/ordered/default_stream.h"

using namespace mekong;
using namespace mekong::api;

namespace {

/// When a call's work happens.
struct Timing {
  Completion completion = Completion::synchronous;
  cudaStream_t stream = nullptr;
};

Timing queued_in(cudaStream_t stream) { return {Completion::asynchronous, stream}; }

/// Exceeds any memory, and keeps all sums of sizes far from overflow.
constexpr double max_bytes = 0x1p56;

MemoryOperand operand(cudaPitchedPtr memory, cudaPos position, cudaExtent extent, bool on_device) {
  const bool has_slices = extent.depth > 1 || position.z > 0;
  const std::size_t slice_rows = has_slices ? memory.ysize : 0;
  const auto real = [](std::size_t value) { return static_cast<double>(value); };
  require(real(position.x) + real(extent.width) <= real(memory.pitch), cudaErrorInvalidPitchValue);
  require(!has_slices || real(position.y) + real(extent.height) <= real(slice_rows));
  require(real(memory.pitch) * (real(position.y) + real(extent.height) +
                                real(slice_rows) * (real(position.z) + real(extent.depth))) <
          max_bytes);
  Layout layout{static_cast<Offset>(position.x), static_cast<Offset>(memory.pitch),
                static_cast<Offset>(memory.pitch * slice_rows)};
  layout.offset = layout.row_start(position.y, position.z);
  return {memory.ptr, layout, on_device};
}

Shape shape_of(cudaExtent extent) {
  return {static_cast<Offset>(extent.width), static_cast<Offset>(extent.height),
          static_cast<Offset>(extent.depth)};
}

cudaPitchedPtr rows_at(const void* pointer, std::size_t pitch) {
  return {const_cast<void*>(pointer), pitch, pitch, 0};
}

cudaError_t copy_3d(const cudaMemcpy3DParms* copy, Timing timing) {
  return guarded([&] {
    require(copy);
    if (copy->srcArray || copy->dstArray)
      throw Error(cudaErrorNotSupported, "CUDA arrays are not supported");
    require(copy->kind >= cudaMemcpyHostToHost && copy->kind <= cudaMemcpyDefault,
            cudaErrorInvalidMemcpyDirection);
    const bool within_device = copy->kind == cudaMemcpyDeviceToDevice;
    engine().copy(operand(copy->dstPtr, copy->dstPos, copy->extent,
                          within_device || copy->kind == cudaMemcpyHostToDevice),
                  operand(copy->srcPtr, copy->srcPos, copy->extent,
                          within_device || copy->kind == cudaMemcpyDeviceToHost),
                  shape_of(copy->extent), or_default(timing.stream), timing.completion);
  });
}

cudaError_t copy_2d(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                    std::size_t width, std::size_t height, cudaMemcpyKind kind, Timing timing) {
  const cudaMemcpy3DParms copy{.srcPtr = rows_at(from, from_pitch),
                               .dstPtr = rows_at(to, to_pitch),
                               .extent = {width, height, 1},
                               .kind = kind};
  return copy_3d(&copy, timing);
}

cudaError_t copy_1d(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                    Timing timing) {
  return copy_2d(to, bytes, from, bytes, bytes, 1, kind, timing);
}

/// `direction` is the one in which the other end is on the host.
cudaError_t copy_symbol(const void* symbol, std::size_t offset, const void* other,
                        std::size_t bytes, cudaMemcpyKind kind, cudaMemcpyKind direction,
                        Timing timing) {
  char* inside = nullptr;
  const cudaError_t error = guarded([&] {
    const MemoryExtent variable = engine().symbol(symbol);
    require(offset <= variable.size && bytes <= variable.size - offset);
    require(kind == direction || kind == cudaMemcpyDeviceToDevice || kind == cudaMemcpyDefault,
            cudaErrorInvalidMemcpyDirection);
    inside = static_cast<char*>(variable.pointer) + offset;
  });
  if (error != cudaSuccess) return error;
  return direction == cudaMemcpyHostToDevice
             ? copy_1d(inside, other, bytes, kind, timing)
             : copy_1d(const_cast<void*>(other), inside, bytes, kind, timing);
}

cudaError_t fill(cudaPitchedPtr target, int value, cudaExtent extent, Timing timing) {
  return guarded([&] {
    engine().fill(operand(target, {}, extent, true), value, shape_of(extent),
                  or_default(timing.stream), timing.completion);
  });
}

} // namespace

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return copy_1d(to, from, bytes, kind, {});
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return copy_1d(to, from, bytes, kind, queued_in(stream));
}

cudaError_t cudaMemcpy2D(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                         std::size_t width, std::size_t height, cudaMemcpyKind kind) {
  return copy_2d(to, to_pitch, from, from_pitch, width, height, kind, {});
}

cudaError_t cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from,
                              std::size_t from_pitch, std::size_t width, std::size_t height,
                              cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_2d(to, to_pitch, from, from_pitch, width, height, kind, queued_in(stream));
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* copy) { return copy_3d(copy, {}); }

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream) {
  return copy_3d(copy, queued_in(stream));
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, std::size_t bytes,
                               std::size_t offset, cudaMemcpyKind kind) {
  return copy_symbol(symbol, offset, from, bytes, kind, cudaMemcpyHostToDevice, {});
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, std::size_t bytes,
                                    std::size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_symbol(symbol, offset, from, bytes, kind, cudaMemcpyHostToDevice, queued_in(stream));
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, std::size_t bytes,
                                 std::size_t offset, cudaMemcpyKind kind) {
  return copy_symbol(symbol, offset, to, bytes, kind, cudaMemcpyDeviceToHost, {});
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, std::size_t bytes,
                                      std::size_t offset, cudaMemcpyKind kind,
                                      cudaStream_t stream) {
  return copy_symbol(symbol, offset, to, bytes, kind, cudaMemcpyDeviceToHost, queued_in(stream));
}

cudaError_t cudaMemset(void* target, int value, std::size_t bytes) {
  return fill(rows_at(target, bytes), value, {bytes, 1, 1}, {});
}

cudaError_t cudaMemsetAsync(void* target, int value, std::size_t bytes, cudaStream_t stream) {
  return fill(rows_at(target, bytes), value, {bytes, 1, 1}, queued_in(stream));
}

cudaError_t cudaMemset2D(void* target, std::size_t pitch, int value, std::size_t width,
                         std::size_t height) {
  return fill(rows_at(target, pitch), value, {width, height, 1}, {});
}

cudaError_t cudaMemset2DAsync(void* target, std::size_t pitch, int value, std::size_t width,
                              std::size_t height, cudaStream_t stream) {
  return fill(rows_at(target, pitch), value, {width, height, 1}, queued_in(stream));
}

cudaError_t cudaMemset3D(cudaPitchedPtr target, int value, cudaExtent extent) {
  return fill(target, value, extent, {});
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr target, int value, cudaExtent extent,
                              cudaStream_t stream) {
  return fill(target, value, extent, queued_in(stream));
}
