#include "runtime/api/ordered/default_stream.h"

using namespace mekong;
using namespace mekong::api;

namespace {

cudaError_t launch(const void* kernel, dim3 grid, dim3 block, void** arguments,
                   std::size_t shared_bytes, cudaStream_t stream, bool cooperative) {
  return guarded([&] {
    engine().launch({kernel,
                     {grid.x, grid.y, grid.z},
                     {block.x, block.y, block.z},
                     shared_bytes,
                     arguments,
                     cooperative},
                    or_default(stream));
  });
}

} // namespace

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             std::size_t shared_bytes, cudaStream_t stream) {
  return launch(kernel, grid, block, arguments, shared_bytes, stream, false);
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        std::size_t shared_bytes, cudaStream_t stream) {
  return launch(kernel, grid, block, arguments, shared_bytes, stream, true);
}

/// What nvcc makes of `<<<...>>>`.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" cudaError_t __CUDART_API_PTSZ(__cudaLaunchKernel)(cudaKernel_t kernel, dim3 grid,
                                                             dim3 block, void** arguments,
                                                             std::size_t shared_bytes,
                                                             cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}
