// Copies and fills.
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

/// Whether the call went into a graph instead.
template <class Make>
bool is_deferred(Timing timing, Make make) {
  if (timing.completion == Completion::asynchronous)
    return capture(or_default(timing.stream), std::ref(make));
  require_not_captured(or_default(timing.stream));
  return false;
}

void submit(const cudaMemcpy3DParms& copy, Timing timing) {
  if (!is_deferred(timing, [&] { return copy_operation(copy); }))
    run_copy(copy, or_default(timing.stream), timing.completion);
}

cudaError_t copy_3d(const cudaMemcpy3DParms* copy, Timing timing) {
  return guarded([&] { submit(out(copy), timing); });
}

cudaError_t copy_2d(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                    std::size_t width, std::size_t height, cudaMemcpyKind kind, Timing timing) {
  const cudaMemcpy3DParms copy{.srcPtr = rows_at(from, from_pitch),
                               .dstPtr = rows_at(to, to_pitch),
                               .extent = {width, height, 1},
                               .kind = kind};
  return copy_3d(&copy, timing);
}

cudaError_t copy_bytes(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                       Timing timing) {
  return guarded([&] { submit(copy_1d(to, from, bytes, kind), timing); });
}

[[maybe_unused]] cudaError_t copy_peer(void* to, int to_device, const void* from, int from_device,
                                       std::size_t bytes, Timing timing) {
  return guarded([&] {
    require_device(to_device);
    require_device(from_device);
    submit(copy_1d(to, from, bytes, cudaMemcpyDeviceToDevice), timing);
  });
}

cudaError_t copy_symbol(const void* symbol, std::size_t offset, const void* other,
                        std::size_t bytes, cudaMemcpyKind kind, cudaMemcpyKind direction,
                        Timing timing) {
  return guarded(
      [&] { submit(symbol_copy(symbol, offset, other, bytes, kind, direction), timing); });
}

/// One end of a copy whose sizes are bytes, even if it is an array.
struct End {
  cudaArray_const_t array = nullptr;
  cudaPos position{};
  cudaPitchedPtr memory{};
};

End in_array(cudaArray_const_t array, std::size_t x, std::size_t y) {
  const Array found = engine().array(array);
  require(x % found.texel_bytes() == 0);
  return {array, {x / found.texel_bytes(), y, 0}};
}

End in_rows(const void* pointer, std::size_t pitch) { return {.memory = rows_at(pointer, pitch)}; }

void copy_rows(const End& to, const End& from, std::size_t width, std::size_t height,
               cudaMemcpyKind kind, Timing timing) {
  const std::size_t texel = engine().array(to.array ? to.array : from.array).texel_bytes();
  require(width % texel == 0);
  submit({const_cast<cudaArray_t>(from.array),
          from.position,
          from.memory,
          const_cast<cudaArray_t>(to.array),
          to.position,
          to.memory,
          {width / texel, height, 1},
          kind},
         timing);
}

/// The old calls treat an array as its rows laid end to end.
cudaError_t copy_flat(cudaArray_const_t array, std::size_t x, std::size_t y, const void* other,
                      std::size_t bytes, bool into_array, cudaMemcpyKind kind, Timing timing) {
  return guarded([&] {
    const cudaPitchedPtr memory = engine().array(array).memory;
    const std::size_t row = memory.xsize;
    require(x < row && y < memory.ysize && bytes <= (memory.ysize - y) * row - x);
    for (const auto* at = static_cast<const char*>(other); bytes > 0; x = 0) {
      const std::size_t width = std::min(bytes, row - x), height = width == row ? bytes / row : 1;
      const End inside = in_array(array, x, y), outside = in_rows(at, width);
      copy_rows(into_array ? inside : outside, into_array ? outside : inside, width, height, kind,
                timing);
      at += width * height;
      bytes -= width * height;
      y += height;
    }
  });
}

cudaError_t fill(cudaPitchedPtr target, int value, cudaExtent extent, Timing timing) {
  return guarded([&] {
    if (!is_deferred(timing, [&] { return fill_operation(target, value, extent); }))
      run_fill(target, value, extent, or_default(timing.stream), timing.completion);
  });
}

} // namespace

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return copy_bytes(to, from, bytes, kind, {});
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return copy_bytes(to, from, bytes, kind, queued_in(stream));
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

#ifndef CUDA_API_PER_THREAD_DEFAULT_STREAM // CUDA has only one form of these.
cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device,
                           std::size_t bytes) {
  return copy_peer(to, to_device, from, from_device, bytes, {});
}

cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                                std::size_t bytes, cudaStream_t stream) {
  return copy_peer(to, to_device, from, from_device, bytes, queued_in(stream));
}
#endif

cudaError_t cudaMemcpy2DToArray(cudaArray_t to, std::size_t x, std::size_t y, const void* from,
                                std::size_t pitch, std::size_t width, std::size_t height,
                                cudaMemcpyKind kind) {
  return guarded(
      [&] { copy_rows(in_array(to, x, y), in_rows(from, pitch), width, height, kind, {}); });
}

cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t to, std::size_t x, std::size_t y, const void* from,
                                     std::size_t pitch, std::size_t width, std::size_t height,
                                     cudaMemcpyKind kind, cudaStream_t stream) {
  return guarded([&] {
    copy_rows(in_array(to, x, y), in_rows(from, pitch), width, height, kind, queued_in(stream));
  });
}

cudaError_t cudaMemcpy2DFromArray(void* to, std::size_t pitch, cudaArray_const_t from,
                                  std::size_t x, std::size_t y, std::size_t width,
                                  std::size_t height, cudaMemcpyKind kind) {
  return guarded(
      [&] { copy_rows(in_rows(to, pitch), in_array(from, x, y), width, height, kind, {}); });
}

cudaError_t cudaMemcpy2DFromArrayAsync(void* to, std::size_t pitch, cudaArray_const_t from,
                                       std::size_t x, std::size_t y, std::size_t width,
                                       std::size_t height, cudaMemcpyKind kind,
                                       cudaStream_t stream) {
  return guarded([&] {
    copy_rows(in_rows(to, pitch), in_array(from, x, y), width, height, kind, queued_in(stream));
  });
}

cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t to, std::size_t to_x, std::size_t to_y,
                                     cudaArray_const_t from, std::size_t x, std::size_t y,
                                     std::size_t width, std::size_t height, cudaMemcpyKind kind) {
  return guarded(
      [&] { copy_rows(in_array(to, to_x, to_y), in_array(from, x, y), width, height, kind, {}); });
}

cudaError_t cudaMemcpyToArray(cudaArray_t to, std::size_t x, std::size_t y, const void* from,
                              std::size_t bytes, cudaMemcpyKind kind) {
  return copy_flat(to, x, y, from, bytes, true, kind, {});
}

cudaError_t cudaMemcpyToArrayAsync(cudaArray_t to, std::size_t x, std::size_t y, const void* from,
                                   std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_flat(to, x, y, from, bytes, true, kind, queued_in(stream));
}

cudaError_t cudaMemcpyFromArray(void* to, cudaArray_const_t from, std::size_t x, std::size_t y,
                                std::size_t bytes, cudaMemcpyKind kind) {
  return copy_flat(from, x, y, to, bytes, false, kind, {});
}

cudaError_t cudaMemcpyFromArrayAsync(void* to, cudaArray_const_t from, std::size_t x, std::size_t y,
                                     std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_flat(from, x, y, to, bytes, false, kind, queued_in(stream));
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
