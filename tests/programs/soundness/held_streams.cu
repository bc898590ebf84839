// While a callback or a kernel holds a stream, every asynchronous call returns, other streams go
// on, and the work behind the hold runs in order once it is released.
#include "../compatibility/check.h"

#include <atomic>
#include <thread>
#include <unistd.h>
#include <vector>

constexpr int n = 1 << 16;

__global__ void hold(volatile int* go) {
  while (!*go) {
  }
}

__global__ void gather(const int* index, const int* in, int* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[index[i]];
}

__global__ void add(int* x, const int* amount) { x[blockIdx.x * blockDim.x + threadIdx.x] += *amount; }

int* allocate(int count) {
  int* memory = nullptr;
  CHECK_CUDA(cudaMalloc(&memory, count * sizeof(int)));
  return memory;
}

template <class Hold, class Release>
void work_behind(Hold start_holding, Release release, int additions) {
  int *index = allocate(n), *in = allocate(n), *amount = allocate(1), *other = allocate(n);
  int *out = nullptr, *pinned = nullptr;
  CHECK_CUDA(cudaMallocHost(&pinned, 2 * n * sizeof(int)));
  for (int i = 0; i < n; ++i) pinned[i] = n - 1 - i;
  cudaStream_t held, follower, unrelated;
  for (cudaStream_t* stream : {&held, &follower, &unrelated})
    CHECK_CUDA(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
  cudaEvent_t start, end;
  CHECK_CUDA(cudaEventCreate(&start));
  CHECK_CUDA(cudaEventCreate(&end));

  start_holding(held);
  CHECK_CUDA(cudaEventRecord(start, held));
  CHECK_CUDA(cudaMemcpyAsync(index, pinned, n * sizeof(int), cudaMemcpyDefault, held));
  CHECK_CUDA(cudaMemcpyAsync(in, pinned, n * sizeof(int), cudaMemcpyDefault, held));
  CHECK_CUDA(cudaMallocAsync(&out, n * sizeof(int), held));
  gather<<<n / 256, 256, 0, held>>>(index, in, out);
  int total = 0;
  for (int value = 0; value < additions; total += value++) {
    // The variable changes before the stream gets here.
    CHECK_CUDA(cudaMemcpyAsync(amount, &value, sizeof value, cudaMemcpyDefault, held));
    add<<<2, 32, 0, held>>>(out, amount);
  }
  CHECK_CUDA(cudaEventRecord(end, held));
  CHECK_CUDA(cudaStreamWaitEvent(follower, end));
  CHECK_CUDA(cudaMemcpyAsync(pinned + n, out, n * sizeof(int), cudaMemcpyDefault, follower));
  CHECK_CUDA(cudaFreeAsync(out, follower));
  CHECK_CUDA(cudaStreamDestroy(held));

  int got = 0;
  CHECK_CUDA(cudaMemsetAsync(other, 1, n * sizeof(int), unrelated));
  add<<<n / 256 - 1, 256, 0, unrelated>>>(other, other + n - 1);
  CHECK_CUDA(cudaMemcpyAsync(&got, other, sizeof got, cudaMemcpyDefault, unrelated));
  CHECK_CUDA(cudaStreamSynchronize(unrelated));
  CHECK(got == 0x02020202);
  CHECK(cudaEventQuery(start) == cudaErrorNotReady);
  CHECK(cudaStreamQuery(follower) == cudaErrorNotReady);

  release();
  CHECK_CUDA(cudaStreamSynchronize(follower));
  for (int i = 0; i < n; ++i) CHECK(pinned[n + i] == i + (i < 64 ? total : 0));
  float milliseconds = -1;
  CHECK_CUDA(cudaEventElapsedTime(&milliseconds, start, end));
  CHECK(milliseconds >= 0);
}

/// The program has no stream yet when it launches the kernel.
void release_from_new_stream() {
  int* const flag = allocate(1);
  CHECK_CUDA(cudaMemset(flag, 0, sizeof(int)));
  CHECK_CUDA(cudaDeviceSynchronize());
  hold<<<1, 1>>>(flag);
  cudaStream_t late;
  CHECK_CUDA(cudaStreamCreateWithFlags(&late, cudaStreamNonBlocking));
  CHECK_CUDA(cudaMemsetAsync(flag, 1, sizeof(int), late));
  CHECK_CUDA(cudaDeviceSynchronize());
}

int main() {
  alarm(120);
  // The stand-in driver lets a kernel wait only for the host's memory.
  const bool can_wait_for_device = !getenv("STAND_IN_GPUS");
  if (can_wait_for_device) release_from_new_stream();
  static std::atomic<bool> go{false};
  const cudaHostFn_t wait_for_go = [](void*) {
    while (!go) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  work_behind([&](cudaStream_t stream) { CHECK_CUDA(cudaLaunchHostFunc(stream, wait_for_go, nullptr)); },
              [] { go = true; }, 1100);

  int* flag = nullptr;
  CHECK_CUDA(cudaHostAlloc(&flag, sizeof(int), cudaHostAllocMapped));
  *flag = 0;
  // A GPU's own queue takes about a thousand calls.
  work_behind([&](cudaStream_t stream) { hold<<<1, 1, 0, stream>>>(flag); },
              [&] { *static_cast<volatile int*>(flag) = 1; }, 200);

  if (!can_wait_for_device) return puts("PASS"), 0;
  int* const on_device = allocate(1);
  CHECK_CUDA(cudaMemset(on_device, 0, sizeof(int)));
  CHECK_CUDA(cudaDeviceSynchronize());
  cudaStream_t messenger;
  CHECK_CUDA(cudaStreamCreateWithFlags(&messenger, cudaStreamNonBlocking));
  work_behind([&](cudaStream_t stream) { hold<<<1, 1, 0, stream>>>(on_device); },
              [&] { CHECK_CUDA(cudaMemsetAsync(on_device, 1, sizeof(int), messenger)); }, 10);
  puts("PASS");
}
