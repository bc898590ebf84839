// Variables that only kernels name, static or inline, are shared out like any other.
// expect: split
#include "../compatibility/check.h"

constexpr int blocks = 32, threads = 32, count = blocks * threads;

static __device__ int factors[4] = {2, 3, 5, 7};
#ifdef __CUDACC_RDC__
inline __device__ int offsets[2] = {10, 20};
#else
static __device__ int offsets[2] = {10, 20};
#endif
namespace {
__device__ int scratch[count];
}

__global__ void fill() {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  scratch[i] = i * factors[i % 4];
}

__global__ void reverse(int* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = scratch[count - 1 - i] + offsets[i % 2];
}

int main() {
  Results<int, count> results;
  fill<<<blocks, threads>>>();
  reverse<<<blocks, threads>>>(results.device);
  const int primes[] = {2, 3, 5, 7};
  const int* out = results.fetch();
  for (int i = 0, from = count - 1; i < count; ++i, --from)
    CHECK(out[i] == from * primes[from % 4] + 10 + 10 * (i % 2));
  puts("PASS");
}
