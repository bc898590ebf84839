// A first launch may be held back for those that follow. Meanwhile a callback in another stream
// lets a kernel go that waits for the host, and the host makes no call until that kernel runs.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <thread>

constexpr int n = 1 << 20, threads = 256;

__global__ void count(int* values) {
  const int i = blockIdx.x * threads + threadIdx.x;
  values[i] = i + 1;
}

__global__ void await_host(volatile int* has_started, const volatile int* may_end) {
  *has_started = 1;
  __threadfence_system();
  while (!*may_end) {}
}

std::atomic<bool> is_launched;

void CUDART_CB await_launch(void*) {
  while (!is_launched) std::this_thread::yield();
}

int main() {
  int *values, *found;
  volatile int* flags;
  cudaMalloc(&values, n * sizeof(int));
  cudaMallocHost(&found, n * sizeof(int));
  cudaMallocHost((void**)&flags, 2 * sizeof(int));
  flags[0] = flags[1] = 0;
  cudaStream_t waiting, counting;
  cudaStreamCreateWithFlags(&waiting, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&counting, cudaStreamNonBlocking);

  cudaLaunchHostFunc(waiting, await_launch, nullptr);
  await_host<<<1, 1, 0, waiting>>>(flags, flags + 1);
  count<<<n / threads, threads, 0, counting>>>(values);
  is_launched = true;
  // CUDA need not start it before the next call.
  for (int naps = 0; naps < 500 && !flags[0]; ++naps)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  cudaMemcpyAsync(found, values, n * sizeof(int), cudaMemcpyDeviceToHost, counting);
  flags[1] = 1;
  bool is_right = cudaDeviceSynchronize() == cudaSuccess;
  for (int i = 0; i < n; ++i) is_right &= found[i] == i + 1;
  std::puts(is_right ? "PASS" : "FAIL");
  return !is_right;
}
