#include "runtime/api/operations.h"

namespace mekong::api {
namespace {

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

/// Puts the array's memory in its place. Returns the bytes of a texel, or 0 if there is no array.
std::size_t resolve(cudaArray_t handle, cudaPitchedPtr& memory, cudaPos& position) {
  if (!handle) return 0;
  require(!memory.ptr);
  const Array array = engine().array(handle);
  require(position.x < array.extent.width);
  memory = array.memory;
  position.x *= array.texel_bytes();
  return array.texel_bytes();
}

/// An array's rows end before its pitch does, and it has a known number of them.
void require_within(const cudaPitchedPtr& array, cudaPos position, cudaExtent extent) {
  require(extent.width <= array.xsize - position.x && position.y <= array.ysize &&
          extent.height <= array.ysize - position.y);
}

void require_event(cudaEvent_t event) {
  engine().with_streams([&](Streams& all) { all.event(event); });
}

} // namespace

LaunchRequest launch_request(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             std::size_t shared_bytes, bool cooperative) {
  return {
      kernel,     {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_bytes, arguments,
      cooperative};
}

Operation launch_operation(const LaunchRequest& request) {
  auto call = std::make_shared<KernelCall>(
      request, engine().kernel_attributes(request.kernel).traits.parameter_sizes);
  return {cudaGraphNodeTypeKernel,
          [call](cudaStream_t stream) { engine().launch(call->request, stream); }, call,
          [call] { return call->request; }};
}

cudaPitchedPtr rows_at(const void* pointer, std::size_t pitch) {
  return {const_cast<void*>(pointer), pitch, pitch, 0};
}

cudaMemcpy3DParms copy_1d(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return {.srcPtr = rows_at(from, bytes),
          .dstPtr = rows_at(to, bytes),
          .extent = {bytes, 1, 1},
          .kind = kind};
}

cudaMemcpy3DParms symbol_copy(const void* symbol, std::size_t offset, const void* other,
                              std::size_t bytes, cudaMemcpyKind kind, cudaMemcpyKind direction) {
  const MemoryExtent variable = engine().symbol(symbol);
  require(offset <= variable.size && bytes <= variable.size - offset);
  require(kind == direction || kind == cudaMemcpyDeviceToDevice || kind == cudaMemcpyDefault,
          cudaErrorInvalidMemcpyDirection);
  char* const inside = static_cast<char*>(variable.pointer) + offset;
  return direction == cudaMemcpyHostToDevice
             ? copy_1d(inside, other, bytes, kind)
             : copy_1d(const_cast<void*>(other), inside, bytes, kind);
}

static GraphNode::Copy resolved(cudaMemcpy3DParms copy) {
  require(copy.kind >= cudaMemcpyHostToHost && copy.kind <= cudaMemcpyDefault,
          cudaErrorInvalidMemcpyDirection);
  // With an array at either end, the width counts texels.
  const std::size_t from_texel = resolve(copy.srcArray, copy.srcPtr, copy.srcPos);
  const std::size_t to_texel = resolve(copy.dstArray, copy.dstPtr, copy.dstPos);
  require(!from_texel || !to_texel || from_texel == to_texel);
  require(!__builtin_mul_overflow(copy.extent.width, std::max({from_texel, to_texel, 1UL}),
                                  &copy.extent.width));
  if (from_texel) require_within(copy.srcPtr, copy.srcPos, copy.extent);
  if (to_texel) require_within(copy.dstPtr, copy.dstPos, copy.extent);

  const bool within_device = copy.kind == cudaMemcpyDeviceToDevice;
  return {operand(copy.dstPtr, copy.dstPos, copy.extent,
                  within_device || copy.kind == cudaMemcpyHostToDevice),
          operand(copy.srcPtr, copy.srcPos, copy.extent,
                  within_device || copy.kind == cudaMemcpyDeviceToHost),
          shape_of(copy.extent)};
}

void run_copy(cudaMemcpy3DParms copy, cudaStream_t stream, Completion completion) {
  const auto [to, from, shape] = resolved(copy);
  engine().copy(to, from, shape, stream, completion);
}

Operation copy_operation(const cudaMemcpy3DParms& copy) {
  Operation operation{cudaGraphNodeTypeMemcpy, [copy](cudaStream_t stream) {
                        run_copy(copy, stream, Completion::in_graph);
                      }};
  // The textures over an array have to hear of each change.
  if (!copy.dstArray) operation.describe = [copy] { return resolved(copy); };
  return operation;
}

void run_fill(cudaPitchedPtr target, int value, cudaExtent extent, cudaStream_t stream,
              Completion completion) {
  engine().fill(operand(target, {}, extent, true), value, shape_of(extent), stream, completion);
}

Operation fill_operation(cudaPitchedPtr target, int value, cudaExtent extent) {
  return {cudaGraphNodeTypeMemset,
          [=](cudaStream_t stream) {
            run_fill(target, value, extent, stream, Completion::asynchronous);
          },
          nullptr,
          [=] {
            return GraphNode::Fill{operand(target, {}, extent, true), std::uint8_t(value),
                                   shape_of(extent)};
          }};
}

Operation fill_operation(const cudaMemsetParams& fill) {
  const std::size_t size = fill.elementSize, row = fill.width * size;
  require((size == 1 || size == 2 || size == 4) && fill.width < max_bytes);
  const std::size_t pitch = fill.height > 1 ? fill.pitch : row;
  require(pitch >= row, cudaErrorInvalidPitchValue);
  const auto byte = [value = fill.value](std::size_t i) { return (value >> 8 * i) & 0xff; };
  if (size == 1 || (byte(0) == byte(1) && byte(0) == byte(size / 2) && byte(0) == byte(size - 1)))
    return fill_operation(rows_at(fill.dst, pitch), byte(0), {row, fill.height, 1});
  // Each byte of the element is a fill of its own, in which every element is a row.
  return {cudaGraphNodeTypeMemset, [=](cudaStream_t stream) {
            for (std::size_t y = 0; y < fill.height; ++y)
              for (std::size_t i = 0; i < size; ++i)
                run_fill(rows_at(static_cast<char*>(fill.dst) + y * pitch + i, size), byte(i),
                         {1, fill.width, 1}, stream, Completion::asynchronous);
          }};
}

void call_host(std::function<void(cudaError_t)> function, cudaStream_t stream) {
  engine().call_host(
      [function = std::move(function)](cudaError_t status) {
        const InCallback scope;
        function(status);
      },
      stream);
}

Operation host_operation(cudaHostFn_t function, void* argument) {
  require(function);
  const auto unless_failed = [=](cudaError_t status) {
    if (status == cudaSuccess) function(argument);
  };
  return {cudaGraphNodeTypeHost, [=](cudaStream_t stream) { call_host(unless_failed, stream); }};
}

void record_event(cudaEvent_t event, cudaStream_t stream) { engine().record(event, stream); }

void await_event(cudaEvent_t event, cudaStream_t stream) {
  engine().with_streams([&](Streams& all) {
    Stream& waiting = all.follow(stream);
    all.await(waiting, all.event(event).frontier);
  });
}

Operation record_operation(cudaEvent_t event) {
  require_event(event);
  return {cudaGraphNodeTypeEventRecord, std::bind_front(record_event, event)};
}

Operation await_operation(cudaEvent_t event) {
  require_event(event);
  return {cudaGraphNodeTypeWaitEvent, std::bind_front(await_event, event)};
}

} // namespace mekong::api
