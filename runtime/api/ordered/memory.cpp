// Stream-ordered allocation, and hints about managed memory.
#include "runtime/api/ordered/default_stream.h"

using namespace mekong;
using namespace mekong::api;

namespace {

void require_stream(cudaStream_t stream) {
  engine().with_streams([&](Streams& all) { all.stream(stream); });
}

} // namespace

cudaError_t cudaMallocAsync(void** pointer, std::size_t bytes, cudaStream_t stream) {
  return guarded([&] {
    out(pointer) = nullptr;
    require_stream(or_default(stream));
    if (!capture_allocation(*pointer, bytes, or_default(stream)))
      *pointer = engine().allocate_ordered(bytes, or_default(stream));
  });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return guarded([&] {
    require_stream(or_default(stream));
    if (!capture_free(pointer, or_default(stream)))
      engine().free_ordered(pointer, or_default(stream));
  });
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, std::size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  const cudaError_t error = cudaMemPoolTrimTo(pool, ~std::size_t{0});
  return error == cudaSuccess ? cudaMallocAsync(pointer, bytes, stream) : error;
}

cudaError_t cudaMemPrefetchAsync(const void* pointer, std::size_t bytes, cudaMemLocation location,
                                 unsigned flags, cudaStream_t stream) {
  return guarded([&] {
    require(flags == 0);
    engine().prefetch(pointer, bytes, is_host(location), or_default(stream));
  });
}

/// Every stream, and the host, may use managed memory at any time.
cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, std::size_t bytes,
                                     unsigned) {
  return guarded([&] {
    require_stream(or_default(stream));
    const auto found = engine().find(pointer);
    require(found && found->kind == MemoryKind::managed);
    const auto offset = static_cast<char*>(pointer) - static_cast<char*>(found->pointer);
    require(bytes <= found->size - offset);
  });
}
