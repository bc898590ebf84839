// Kernels accumulate in managed, pinned and registered memory, and in __managed__ variables.
// expect: split
#include "../compatibility/check.h"

#include <limits.h>

constexpr int n = 1 << 13, threads = 64, blocks = n / threads, bins = 300;

struct Statistics {
  int scale, lowest;
  unsigned highest, flags;
  double sum;
  int counts[bins];
  int firsts[blocks];
};

__managed__ int offset = 3, shifted[n];
__managed__ unsigned long long calls;

__global__ void number(int* x) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] = i;
}

/// It also reads and stores beside the accumulators.
__global__ void describe(const int* x, Statistics* of) {
  const int value = x[blockIdx.x * blockDim.x + threadIdx.x] * of->scale;
  atomicMin(&of->lowest, -value);
  atomicMax(&of->highest, value);
  atomicOr(&of->flags, 1U << blockIdx.x / 8);
  atomicAdd(&of->sum, static_cast<double>(value));
  atomicAdd(&of->counts[static_cast<unsigned>(value) % bins], 1);
  if (threadIdx.x == 0) of->firsts[blockIdx.x] = value;
}

/// No two blocks meet, but kernels in other streams do.
__global__ void count_by_block(int* counts) { atomicAdd(&counts[blockIdx.x], 1); }

__global__ void count_down(int* left) { atomicAdd(left, -1); }

__global__ void shift(const int* x) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  shifted[i] += x[i] + offset;
  atomicAdd(&calls, 1ULL);
}

static void statistics_in(Statistics* of, const int* x) {
  for (int scale = 1; scale <= 2; ++scale) {
    *of = {scale, INT_MAX, 0, 1U << 31, 0.5};
    describe<<<blocks, threads>>>(x, of);
    describe<<<blocks, threads>>>(x, of);
    CHECK_CUDA(cudaDeviceSynchronize());
    const int most = scale * (n - 1);
    CHECK(of->lowest == -most && of->highest == unsigned(most) && of->flags == 0x8000FFFF);
    CHECK(of->sum == 0.5 + double(most) * n);
    for (int i = 0; i < n; ++i) of->counts[i * scale % bins] -= 2;
    for (const int count : of->counts) CHECK(count == 0);
    for (int block = 0; block < blocks; ++block)
      CHECK(of->firsts[block] == block * threads * scale);
  }
}

static void in_several_streams(int* counts) {
  constexpr int streams = 3;
  CHECK_CUDA(cudaMemset(counts, 0, blocks * sizeof(int)));
  for (int i = 0; i < streams; ++i) {
    cudaStream_t stream = nullptr;
    CHECK_CUDA(cudaStreamCreate(&stream));
    count_by_block<<<blocks - 16 * i, threads, 0, stream>>>(counts);
    CHECK_CUDA(cudaStreamDestroy(stream));
  }
  CHECK_CUDA(cudaDeviceSynchronize());
  for (int block = 0; block < blocks; ++block)
    CHECK(counts[block] == threads * min(streams, (blocks - 1 - block) / 16 + 1));
}

static void along_with_the_host(int* left) {
  constexpr int launches = 20;
  *left = launches * n;
  for (int i = 0; i < launches; ++i) count_down<<<blocks, threads>>>(left);
  int added = 0;
  for (; added < 200000; ++added) __atomic_fetch_add(left, 1, __ATOMIC_RELAXED);
  CHECK_CUDA(cudaDeviceSynchronize());
  CHECK(*left == added);
}

static void in_variables(const int* x) {
  for (int round = 0; round < 2; ++round, ++offset) {
    shift<<<blocks, threads>>>(x);
    shift<<<blocks, threads>>>(x);
    CHECK_CUDA(cudaDeviceSynchronize());
    --shifted[n - 1];
  }
  for (int i = 0; i < n; ++i) CHECK(shifted[i] == 4 * i + 14 - (i == n - 1 ? 2 : 0));
  CHECK(calls == 4 * n);
}

int main() {
  int* x = nullptr;
  Statistics *managed = nullptr, *pinned = nullptr;
  static Statistics registered __attribute__((aligned(16)));
  CHECK_CUDA(cudaMalloc(&x, n * sizeof(int)));
  CHECK_CUDA(cudaMallocManaged(&managed, sizeof *managed));
  CHECK_CUDA(cudaMallocHost(&pinned, sizeof *pinned));
  CHECK_CUDA(cudaHostRegister(&registered, sizeof registered, cudaHostRegisterMapped));
  number<<<blocks, threads>>>(x);
  for (Statistics* of : {managed, pinned, &registered}) {
    statistics_in(of, x);
    in_several_streams(of->firsts);
  }
  along_with_the_host(&managed->scale);
  in_variables(x);
  CHECK_CUDA(cudaFree(managed));
  CHECK_CUDA(cudaFreeHost(pinned));
  CHECK_CUDA(cudaHostUnregister(&registered));
  puts("PASS");
}
