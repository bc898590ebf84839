// Calls that must neither wait for a callback, nor make other work do so.
#include "../compatibility/check.h"

#include <atomic>
#include <thread>
#include <unistd.h>
#include <vector>

constexpr int n = 1 << 12;
std::atomic<bool> go;

__global__ void increment(int* x) { ++x[blockIdx.x * blockDim.x + threadIdx.x]; }

void hold(cudaStream_t stream) {
  go = false;
  const cudaHostFn_t wait_for_go = [](void*) {
    while (!go) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  CHECK_CUDA(cudaLaunchHostFunc(stream, wait_for_go, nullptr));
}

void release() {
  go = true;
  CHECK_CUDA(cudaDeviceSynchronize());
}

int main() {
  alarm(120);
  cudaStream_t held, other;
  CHECK_CUDA(cudaStreamCreate(&held));
  CHECK_CUDA(cudaStreamCreate(&other));
  Results<int, n> data;
  int *managed = nullptr, *pinned = nullptr;
  CHECK_CUDA(cudaMallocManaged(&managed, sizeof(int)));
  CHECK_CUDA(cudaMallocHost(&pinned, 2 * sizeof(int)));

  std::vector<int> pageable(n, 5);
  cudaGraph_t graph;
  cudaGraphExec_t upload;
  CHECK_CUDA(cudaStreamBeginCapture(held, cudaStreamCaptureModeGlobal));
  CHECK_CUDA(cudaMemcpyAsync(data.device, pageable.data(), n * sizeof(int), cudaMemcpyDefault, held));
  CHECK_CUDA(cudaStreamEndCapture(held, &graph));
  CHECK_CUDA(cudaGraphInstantiate(&upload, graph, 0));

  hold(held);
  CHECK(cudaStreamQuery(nullptr) == cudaErrorNotReady);
  increment<<<n / 256, 256, 0, other>>>(data.device);
  CHECK_CUDA(cudaStreamSynchronize(other));
  CHECK_CUDA(cudaGraphLaunch(upload, held));
  int value = 7;
  CHECK_CUDA(cudaMemcpyAsync(managed, &value, sizeof value, cudaMemcpyDefault, held));
  value = 0;
  // The stream takes the same block again and again.
  int *first = nullptr, *block = nullptr;
  for (int lap = 0; lap < 4; ++lap) {
    CHECK_CUDA(cudaMallocAsync(&block, n * sizeof(int), held));
    if (!first) first = block;
    CHECK(block == first);
    increment<<<n / 256, 256, 0, held>>>(block);
    CHECK_CUDA(cudaMemcpyAsync(pinned, block + n - 1, sizeof(int), cudaMemcpyDefault, held));
    CHECK_CUDA(cudaFreeAsync(block, held));
  }
  release();
  CHECK(data.fetch()[n - 1] == 5 && *managed == 7 && pinned[0] == 1);

  // A copy within the host has finished when even its asynchronous call returns.
  pinned[1] = 0;
  CHECK_CUDA(cudaLaunchHostFunc(held, [](void*) { usleep(20000); }, nullptr));
  CHECK_CUDA(cudaMemcpyAsync(pinned + 1, pinned, sizeof(int), cudaMemcpyHostToHost, held));
  CHECK(pinned[1] == 1);
  puts("PASS");
}
