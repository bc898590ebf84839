// What a stream can be asked to do: at once, or as a value that a graph keeps for later.
#pragma once

#include "runtime/api/api.h"

namespace mekong::api {

struct Operation {
  cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
  std::function<void(cudaStream_t)> run; ///< Null if there is nothing to do.
  std::shared_ptr<KernelCall> kernel;    ///< Only for a launch.
  /// What `run` does, if the driver's own graphs can do that too. It holds once `run` has
  /// succeeded.
  std::function<GraphNode::Work()> describe{};
};

LaunchRequest launch_request(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             std::size_t shared_bytes, bool cooperative = false);
Operation launch_operation(const LaunchRequest& request);

/// Each copy and fill is a 3-D one, with some extents of 1.
cudaPitchedPtr rows_at(const void* pointer, std::size_t pitch);
cudaMemcpy3DParms copy_1d(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind);
/// `direction` is the one in which the other end is on the host.
cudaMemcpy3DParms symbol_copy(const void* symbol, std::size_t offset, const void* other,
                              std::size_t bytes, cudaMemcpyKind kind, cudaMemcpyKind direction);
void run_copy(cudaMemcpy3DParms copy, cudaStream_t stream, Completion completion);
Operation copy_operation(const cudaMemcpy3DParms& copy);

void run_fill(cudaPitchedPtr target, int value, cudaExtent extent, cudaStream_t stream,
              Completion completion);
Operation fill_operation(cudaPitchedPtr target, int value, cudaExtent extent);
Operation fill_operation(const cudaMemsetParams& fill);

/// `function` is told the sticky error, and may not call CUDA.
void call_host(std::function<void(cudaError_t)> function, cudaStream_t stream);
Operation host_operation(cudaHostFn_t function, void* argument);

void record_event(cudaEvent_t event, cudaStream_t stream);
void await_event(cudaEvent_t event, cudaStream_t stream);
Operation record_operation(cudaEvent_t event);
Operation await_operation(cudaEvent_t event);

} // namespace mekong::api
