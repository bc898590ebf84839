// Capturing streams, and launching graphs into them.
#include "runtime/api/ordered/default_stream.h"

using namespace mekong;
using namespace mekong::api;

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  return guarded([&] { begin_capture(or_default(stream)); });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return guarded([&] {
    out(graph) = nullptr;
    *graph = end_capture(or_default(stream));
  });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** leaves,
                                     const cudaGraphEdgeData** edge_data, std::size_t* count) {
  return guarded([&] {
    const CaptureState state = capture_state(or_default(stream));
    out(status) = state.status;
    if (id) *id = state.id;
    if (graph) *graph = state.graph;
    if (leaves) *leaves = reinterpret_cast<const cudaGraphNode_t*>(state.leaves.data());
    if (edge_data) *edge_data = nullptr;
    if (count) *count = state.leaves.size();
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return cudaStreamGetCaptureInfo(stream, status);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t handle, cudaStream_t stream) {
  return guarded([&] {
    auto guard = lock_graphs();
    const std::shared_ptr<Executable> executable = graphs().executable(handle);
    guard.unlock();
    if (!capture(or_default(stream), [&] { return child_operation(*executable); }))
      executable->launch(or_default(stream));
  });
}

/// An executable graph has nothing to upload.
cudaError_t cudaGraphUpload(cudaGraphExec_t handle, cudaStream_t) {
  return with_graphs([&](Graphs& all) { all.executable(handle); });
}
