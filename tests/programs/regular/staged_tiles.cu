// What programs for recent GPUs use within a block does not keep a kernel from being split:
// asynchronous copies into shared memory, and cooperative groups wider than a warp.
// flags: -arch=sm_80
// expect: split
// traffic on 4 devices: uploaded=0 extra=4096
#include "../language/expect.h"

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/pipeline>
#include <cuda_pipeline.h>

namespace cg = cooperative_groups;

constexpr int blocks = 128, threads = 256, count = blocks * threads;

__host__ __device__ int divisor(int a, int b) { return b == 0 ? a : divisor(b, a % b); }

__global__ void fills(int* values) { values[rank_in_grid()] = divisor(rank_in_grid(), 360); }

/// Each thread takes its neighbour's value, which the last one of a block finds in the next.
__global__ void shifts(const int* values, int* out) {
  __shared__ int tile[threads];
  __pipeline_memcpy_async(&tile[threadIdx.x], &values[rank_in_grid() + 1], sizeof(int));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  out[rank_in_grid()] = tile[threads - 1 - threadIdx.x];
}

/// Odd threads ignore their source, and get zeros.
__global__ void ignores(const int* values, int* out) {
  __shared__ int tile[threads];
  constexpr unsigned long long evict_normally = 1ULL << 60;
  asm volatile("{ .reg .pred odd; setp.ne.s32 odd, %2, 0;"
               "cp.async.ca.shared.global.L2::cache_hint [%0], [%1], 4, odd, %3; }" ::"r"(
                   unsigned(__cvta_generic_to_shared(&tile[threadIdx.x]))),
               "l"(&values[rank_in_grid()]), "r"(threadIdx.x % 2), "l"(evict_normally)
               : "memory");
  asm volatile("cp.async.wait_all;" ::: "memory");
  out[rank_in_grid()] = tile[threadIdx.x];
}

/// libcu++ hands its addresses to PTX as integers, and a group of any kind may be a whole grid.
__global__ void reverses(const int* values, int* out) {
  __shared__ int tile[threads];
  auto pipeline = cuda::make_pipeline();
  pipeline.producer_acquire();
  cuda::memcpy_async(&tile[threadIdx.x], &values[rank_in_grid()], cuda::aligned_size_t<4>(4), pipeline);
  pipeline.producer_commit();
  pipeline.consumer_wait();
  const cg::thread_group half = cg::tiled_partition(cg::this_thread_block(), 16);
  half.sync();
  out[rank_in_grid()] = tile[threadIdx.x ^ 15];
}

__global__ void copies_through_pointer(const int* holder, int* out) {
  __shared__ int tile[threads];
  const int* const values = *reinterpret_cast<const int* const*>(holder);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.wait_all;" ::"r"(
                   unsigned(__cvta_generic_to_shared(&tile[threadIdx.x]))),
               "l"(__cvta_generic_to_global(&values[rank_in_grid() ^ 15]))
               : "memory");
  out[rank_in_grid()] = tile[threadIdx.x];
}

template <int width>
__global__ void sums(const int* values, int* out) {
  const auto tile = cg::tiled_partition<width>(cg::this_thread_block());
  out[rank_in_grid()] = cg::reduce(tile, values[rank_in_grid()], cg::plus<int>());
}

template <class Wanted>
void check(const char* what, void (*kernel)(const int*, int*), const int* values, Wanted wanted) {
  int* const out = zeroed<int>(count);
  kernel<<<blocks, threads>>>(values, out);
  const std::vector<int> got = download(what, out, count);
  for (int i = 0; i < count; ++i)
    if (got[i] != wanted(i)) {
      std::printf("FAIL %s: element %d is %d, not %d\n", what, i, got[i], wanted(i));
      std::exit(1);
    }
}

int sum_around(int index, int width) {
  int sum = 0;
  for (int i = 0; i < width; ++i) sum += divisor(index / width * width + i, 360);
  return sum;
}

int main() {
  int* const values = zeroed<int>(count + 1);
  fills<<<blocks, threads>>>(values);
  check("copies", shifts, values, [](int i) {
    const int source = i / threads * threads + threads - i % threads;
    return source < count ? divisor(source, 360) : 0;
  });
  check("ignored sources", ignores, values, [](int i) { return i % 2 ? 0 : divisor(i, 360); });
  const auto reversed = [](int i) { return divisor(i ^ 15, 360); };
  check("a pipeline", reverses, values, reversed);
  int* const holder = zeroed<int>(2);
  require_success("upload", cudaMemcpy(holder, &values, sizeof values, cudaMemcpyHostToDevice));
  check("a loaded pointer", copies_through_pointer, holder, reversed);
  cudaFuncAttributes attributes;
  require_success("attributes", cudaFuncGetAttributes(&attributes, sums<128>));
  if (attributes.sharedSizeBytes != 0) return std::puts("FAIL: reserved memory is counted"), 1;
  check("a warp", sums<32>, values, [](int i) { return sum_around(i, 32); });
  check("four warps", sums<128>, values, [](int i) { return sum_around(i, 128); });
  std::puts("PASS");
}
