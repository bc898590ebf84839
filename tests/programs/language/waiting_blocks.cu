// All the blocks that the device says it holds can wait for each other.
#include "expect.h"

#include <cooperative_groups.h>
#include <cuda/atomic>

__device__ void count_all_threads(int* counts, int round, int* out) {
  cuda::atomic_ref<int, cuda::thread_scope_device> count(counts[round]);
  __syncthreads();
  if (threadIdx.x == 0) {
    count += blockDim.x;
    while (count.load(cuda::memory_order_acquire) < gridDim.x * blockDim.x) __nanosleep(20);
  }
  __syncthreads();
  out[rank_in_grid()] += count.load();
}

__global__ void soft_barriers(int* counts, int* out) {
  for (int round = 0; round < 3; ++round) count_all_threads(counts, round, out);
}

__global__ void grid_barrier(int* counts, int* out) {
  atomicAdd(counts, 3);
  cooperative_groups::this_grid().sync();
  out[rank_in_grid()] = *counts;
}

/// Each warp waits for the one after it, through shared memory or from the next block.
__global__ void relay(int* counts, int* out) {
  __shared__ volatile int passed;
  volatile int* const total = counts;
  if (threadIdx.x == 0) passed = 0;
  __syncthreads();
  if (threadIdx.x == 32) {
    while (*total != 3 * blockDim.x * (gridDim.x - 1 - blockIdx.x)) {}
    passed = 1;
  } else if (threadIdx.x == 0) {
    while (!passed) {}
    *total = *total + 3 * blockDim.x;
  }
  while (*total != 3 * blockDim.x * gridDim.x) {}
  out[rank_in_grid()] = *total;
}

void fill_the_device(const char* what, void (*kernel)(int*, int*), bool cooperative) {
  constexpr int threads = 256;
  int multiprocessors = 0, each = 0;
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  require_success(what, cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, 0));
  const int blocks = multiprocessors * each;
  int *counts = zeroed<int>(3), *out = zeroed<int>(blocks * threads);
  void* arguments[] = {&counts, &out};
  require_success(what, cooperative
                            ? cudaLaunchCooperativeKernel((void*)kernel, blocks, threads, arguments)
                            : cudaLaunchKernel((void*)kernel, blocks, threads, arguments));
  for (const int got : download(what, out, blocks * threads))
    if (got != 3 * blocks * threads && failures++ == 0)
      std::printf("FAIL %s in %d blocks: %d\n", what, blocks, got);
}

int main() {
  fill_the_device("soft_barriers", soft_barriers, false);
  fill_the_device("grid_barrier", grid_barrier, true);
  fill_the_device("relay", relay, false);
  return verdict();
}
