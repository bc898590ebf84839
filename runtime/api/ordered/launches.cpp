#include "runtime/api/ordered/default_stream.h"

using namespace mekong;
using namespace mekong::api;

namespace {

cudaError_t launch(const void* kernel, dim3 grid, dim3 block, void** arguments,
                   std::size_t shared_bytes, cudaStream_t stream, bool cooperative) {
  return guarded([&] {
    const LaunchRequest request =
        launch_request(kernel, grid, block, arguments, shared_bytes, cooperative);
    if (!capture(or_default(stream), [&] { return launch_operation(request); }))
      engine().launch(request, or_default(stream));
  });
}

/// Throws for an attribute that would change what the launch means.
bool is_cooperative(const cudaLaunchConfig_t& configuration) {
  require(configuration.attrs || configuration.numAttrs == 0);
  bool cooperative = false;
  for (const cudaLaunchAttribute& attribute :
       std::span(configuration.attrs, configuration.numAttrs)) {
    switch (attribute.id) {
    case cudaLaunchAttributeCooperative:
      cooperative = attribute.val.cooperative;
      break;
    case cudaLaunchAttributeClusterDimension:
      if (const auto [x, y, z] = attribute.val.clusterDim; x > 1 || y > 1 || z > 1)
        throw Error(cudaErrorNotSupported, "thread block clusters are not supported");
      break;
    case cudaLaunchAttributeProgrammaticEvent:
    case cudaLaunchAttributeLaunchCompletionEvent:
    case cudaLaunchAttributeDeviceUpdatableKernelNode:
      throw Error(cudaErrorNotSupported,
                  "launch attributes that record events or export nodes are not supported");
    default: // The others tune a GPU, or allow an overlap that is never guaranteed.
      break;
    }
  }
  return cooperative;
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

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* configuration, const void* kernel,
                                void** arguments) {
  bool cooperative = false;
  const cudaError_t error = guarded([&] { cooperative = is_cooperative(out(configuration)); });
  if (error != cudaSuccess) return error;
  return launch(kernel, configuration->gridDim, configuration->blockDim, arguments,
                configuration->dynamicSmemBytes, configuration->stream, cooperative);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* argument) {
  return guarded([&] {
    const Operation call = host_operation(function, argument);
    if (!capture(or_default(stream), [&]() -> const Operation& { return call; }))
      call.run(or_default(stream));
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback,
                                  void* argument, unsigned flags) {
  return guarded([&] {
    require(callback && flags == 0);
    require_not_captured(or_default(stream));
    call_host([=](cudaError_t status) { callback(stream, status, argument); }, or_default(stream));
  });
}

/// What nvcc makes of `<<<...>>>`.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" cudaError_t __CUDART_API_PTSZ(__cudaLaunchKernel)(cudaKernel_t kernel, dim3 grid,
                                                             dim3 block, void** arguments,
                                                             std::size_t shared_bytes,
                                                             cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}
