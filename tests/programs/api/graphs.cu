// Graphs, built by hand and by capture.
// expect: split
#include "common.h"

size_t node_count(cudaGraph_t graph) {
  size_t count = 0;
  CHECK_CUDA(cudaGraphGetNodes(graph, nullptr, &count));
  return count;
}

/// Forks into a second stream, and joins it again.
cudaGraph_t capture_step(cudaStream_t stream, int* values, int* pinned, int add, int* calls) {
  cudaStream_t side;
  cudaEvent_t event;
  cudaGraph_t graph;
  int* scratch = nullptr;
  CHECK_CUDA(cudaStreamCreate(&side));
  CHECK_CUDA(cudaEventCreate(&event));
  CHECK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK_CUDA(cudaMallocAsync(&scratch, bytes, stream));
  mirror_add<<<blocks, threads, 0, stream>>>(scratch, values, add);
  CHECK_CUDA(cudaEventRecord(event, stream));
  CHECK_CUDA(cudaStreamWaitEvent(side, event));
  CHECK_CUDA(cudaMemcpyAsync(pinned, scratch, bytes, cudaMemcpyDeviceToHost, side));
  CHECK_CUDA(cudaLaunchHostFunc(side, [](void* count) { ++*static_cast<int*>(count); }, calls));
  mirror_add<<<blocks, threads, 0, stream>>>(values, scratch, 0);
  CHECK_CUDA(cudaEventRecord(event, side));
  CHECK_CUDA(cudaStreamWaitEvent(stream, event));
  CHECK_CUDA(cudaFreeAsync(scratch, stream));
  CHECK_CUDA(cudaStreamEndCapture(stream, &graph));
  CHECK_CUDA(cudaStreamDestroy(side));
  return graph;
}

void captured(cudaStream_t stream) {
  int *values = device_array(), *pinned = nullptr, calls = 0;
  CHECK_CUDA(cudaMallocHost(&pinned, bytes));
  count_from<<<blocks, threads>>>(values, 0);
  cudaGraph_t graph = capture_step(stream, values, pinned, 1, &calls);
  CHECK(counts(values, 0) && calls == 0 && node_count(graph) == 6);

  cudaGraphExec_t executable;
  CHECK_CUDA(cudaGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  CHECK_CUDA(cudaGraphDestroy(graph));
  for (int i = 0; i < 5; ++i) CHECK_CUDA(cudaGraphLaunch(executable, stream));
  cudaGraphExecUpdateResultInfo update;
  CHECK_CUDA(
      cudaGraphExecUpdate(executable, capture_step(stream, values, pinned, 100, &calls), &update));
  CHECK_CUDA(cudaGraphLaunch(executable, stream));
  CHECK_CUDA(cudaGraphExecDestroy(executable));
  CHECK_CUDA(cudaStreamSynchronize(stream));
  CHECK(calls == 6 && counts(values, 105) && counts(pinned, n + 104, -1));
}

void built(cudaStream_t stream) {
  int *in = device_array(), *out = device_array(), add = 1;
  std::vector<int> host(n);
  cudaGraph_t graph, clone, parent;
  cudaGraphNode_t download, kernel, fill, child;
  void* arguments[] = {&out, &in, &add};
  cudaKernelNodeParams launch{reinterpret_cast<void*>(mirror_add), blocks, threads, 0, arguments};
  const cudaMemsetParams pattern{in, 0, 0x01020304, 4, n, 1};
  // In the opposite order to their edges.
  CHECK_CUDA(cudaGraphCreate(&graph, 0));
  CHECK_CUDA(cudaGraphAddMemcpyNode1D(&download, graph, nullptr, 0, host.data(), out, bytes,
                                      cudaMemcpyDeviceToHost));
  CHECK_CUDA(cudaGraphAddKernelNode(&kernel, graph, nullptr, 0, &launch));
  CHECK_CUDA(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &pattern));
  CHECK_CUDA(cudaGraphAddDependencies(graph, &fill, &kernel, nullptr, 1));
  CHECK_CUDA(cudaGraphAddDependencies(graph, &kernel, &download, nullptr, 1));
  add = 2;

  cudaGraphExec_t executable;
  const auto result = [&] {
    CHECK_CUDA(cudaGraphLaunch(executable, stream));
    CHECK_CUDA(cudaStreamSynchronize(stream));
    CHECK(counts(host.data(), host[0], 0));
    return host[0];
  };
  CHECK_CUDA(cudaGraphInstantiate(&executable, graph, 0));
  CHECK(result() == 0x01020305);
  CHECK_CUDA(cudaGraphExecKernelNodeSetParams(executable, kernel, &launch));
  CHECK(result() == 0x01020306);

  CHECK_CUDA(cudaGraphClone(&clone, graph));
  CHECK_CUDA(cudaGraphCreate(&parent, 0));
  CHECK_CUDA(cudaGraphAddChildGraphNode(&child, parent, nullptr, 0, clone));
  CHECK_CUDA(cudaGraphInstantiate(&executable, parent, 0));
  CHECK(result() == 0x01020305);
  CHECK_CUDA(cudaGraphAddDependencies(graph, &download, &fill, nullptr, 1));
  CHECK_FAILS(cudaGraphInstantiate(&executable, graph, 0), cudaErrorInvalidValue);
}

void spoilt(cudaStream_t stream) {
  int* const values = device_array();
  cudaGraph_t graph;
  CHECK_FAILS(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal),
              cudaErrorStreamCaptureUnsupported);
  CHECK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK_FAILS(cudaStreamSynchronize(stream), cudaErrorStreamCaptureUnsupported);
  CHECK_FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
  CHECK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK_FAILS(cudaMemset(values, 0, bytes), cudaErrorStreamCaptureImplicit);
  CHECK_FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);

  cudaEvent_t fork;
  CHECK_CUDA(cudaEventCreate(&fork));
  CHECK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK_CUDA(cudaEventRecord(fork, stream));
  CHECK_CUDA(cudaStreamWaitEvent(cudaStreamPerThread, fork));
  count_from<<<blocks, threads, 0, cudaStreamPerThread>>>(values, 1);
  CHECK_FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureUnjoined);
  count_from<<<blocks, threads, 0, cudaStreamPerThread>>>(values, 2);
  CHECK(counts(values, 2));
}

int main() {
  cudaStream_t stream;
  CHECK_CUDA(cudaStreamCreate(&stream));
  captured(stream);
  built(stream);
  spoilt(stream);
  puts("PASS");
}
