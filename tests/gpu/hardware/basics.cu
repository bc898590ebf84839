// The features whose driver calls no other program of the hardware check is sure to reach, in plain
// CUDA that is right under nvcc too.
#include "../../programs/api/common.h"

#include <cooperative_groups.h>

#include <chrono>

__global__ void reverse(int* values, int* scratch) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  for (int i = grid.thread_rank(); i < n; i += grid.size()) scratch[n - 1 - i] = values[i];
  grid.sync();
  for (int i = grid.thread_rank(); i < n; i += grid.size()) values[i] = scratch[i];
}

__global__ void fetch_all(cudaTextureObject_t texture, int* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = tex1Dfetch<int>(texture, i);
}

__global__ void add_up(const int* in, int* total) {
  atomicAdd(total, in[blockIdx.x * blockDim.x + threadIdx.x] & 1);
}

__global__ void hold(const volatile int* go) {
  while (!*go) {
  }
}

/// The grid is as large as the occupancy and the properties allow.
void cooperative_launch() {
  int *values = device_array(), *scratch = device_array(), multiprocessors = 0, resident = 0;
  CHECK_CUDA(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  CHECK_CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, reverse, 64, 0));
  count_from<<<blocks, threads>>>(values, 0);
  void* arguments[] = {&values, &scratch};
  CHECK_CUDA(cudaLaunchCooperativeKernel(reverse, resident * multiprocessors, 64, arguments));
  CHECK(counts(values, n - 1, -1));
}

/// Nothing has touched the memory when the texture is made.
void texture_over_fresh_memory() {
  constexpr size_t gap = 8 << 20;
  int *out = device_array(), *fresh = nullptr;
  CHECK_CUDA(cudaMalloc(&fresh, 2 * gap));
  int* const texels = fresh + gap / sizeof(int);
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {texels, cudaCreateChannelDesc<int>(), bytes};
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture = 0;
  CHECK_CUDA(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  count_from<<<blocks, threads>>>(texels, 5);
  fetch_all<<<blocks, threads>>>(texture, out);
  CHECK(counts(out, 5));
  CHECK_CUDA(cudaDestroyTextureObject(texture));
  CHECK_CUDA(cudaFree(fresh));
}

void registered_memory() {
  std::vector<int> host(n);
  int *mapped = nullptr, *out = device_array();
  CHECK_CUDA(cudaHostRegister(host.data(), bytes, cudaHostRegisterMapped));
  CHECK_CUDA(cudaHostGetDevicePointer(&mapped, host.data(), 0));
  count_from<<<blocks, threads>>>(mapped, 0);
  mirror_add<<<blocks, threads>>>(out, mapped, 1);
  CHECK(counts(out, n, -1) && host[9] == 9);
  CHECK_CUDA(cudaHostUnregister(host.data()));
}

void managed_atomics() {
  constexpr int parts = 4;
  int *values = device_array(), *total = nullptr;
  CHECK_CUDA(cudaMallocManaged(&total, sizeof *total));
  *total = 0;
  count_from<<<blocks, threads>>>(values, 0);
  for (int part = 0; part < parts; ++part) {
    cudaStream_t stream;
    CHECK_CUDA(cudaStreamCreate(&stream));
    add_up<<<blocks / parts, threads, 0, stream>>>(values + part * (n / parts), total);
  }
  CHECK_CUDA(cudaDeviceSynchronize());
  CHECK(*total == n / 2);
}

/// A kernel holds the stream while the host queues work, and events measure at least that time.
void timing_of_a_held_stream() {
  using Clock = std::chrono::steady_clock;
  const auto milliseconds_since = [](Clock::time_point time) {
    return std::chrono::duration<float, std::milli>(Clock::now() - time).count();
  };
  int *a = device_array(), *b = device_array(), *go = nullptr;
  cudaEvent_t start, end;
  CHECK_CUDA(cudaHostAlloc(&go, sizeof *go, cudaHostAllocMapped));
  CHECK_CUDA(cudaEventCreate(&start));
  CHECK_CUDA(cudaEventCreate(&end));
  // Loading a kernel may wait for the GPU, so each has run before the stream is held.
  *go = 1;
  hold<<<1, 1>>>(go);
  count_from<<<blocks, threads>>>(a, 0);
  mirror_add<<<blocks, threads>>>(b, a, 0);
  CHECK_CUDA(cudaDeviceSynchronize());

  *go = 0;
  const Clock::time_point before = Clock::now();
  CHECK_CUDA(cudaEventRecord(start));
  CHECK_CUDA(cudaEventSynchronize(start));
  const Clock::time_point started = Clock::now();
  hold<<<1, 1>>>(go);
  for (int step = 0; step < 20; ++step) {
    mirror_add<<<blocks, threads>>>(b, a, 1);
    mirror_add<<<blocks, threads>>>(a, b, 1);
  }
  CHECK_CUDA(cudaEventRecord(end));
  while (milliseconds_since(started) < 20) CHECK(cudaEventQuery(end) == cudaErrorNotReady);
  const float held = milliseconds_since(started);
  *static_cast<volatile int*>(go) = 1;

  float elapsed = 0;
  CHECK_CUDA(cudaEventSynchronize(end));
  CHECK_CUDA(cudaEventElapsedTime(&elapsed, start, end));
  CHECK(elapsed > 0.9F * held && elapsed < 1.1F * milliseconds_since(before));
  CHECK(counts(a, 40));
}

/// The program must end although this kernel never does.
void leave_a_kernel_running() {
  int* go = nullptr;
  CHECK_CUDA(cudaHostAlloc(&go, sizeof *go, cudaHostAllocMapped));
  *go = 0;
  hold<<<1, 1>>>(go);
  CHECK_CUDA(cudaGetLastError());
}

int main() {
  cooperative_launch();
  texture_over_fresh_memory();
  registered_memory();
  managed_atomics();
  timing_of_a_held_stream();
  leave_a_kernel_running();
  puts("PASS");
}
