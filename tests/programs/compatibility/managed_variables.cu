// Host and device code share __managed__ variables, by name and through their addresses.
#include "check.h"

constexpr int count = 1024;
__managed__ int scale = 3;
__device__ __managed__ int values[count];
namespace nested {
static __managed__ struct { int first, second; } pair = {1, 2};
}

__global__ void multiply() {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] *= scale;
  if (i == 0) nested::pair.second += nested::pair.first;
}

__global__ void increment(int* data) { ++data[blockIdx.x * blockDim.x + threadIdx.x]; }

int main(int argc, char**) {
  CHECK(scale == 3 && nested::pair.second == 2);
  for (int i = 0; i < count; ++i) values[i] = i;
  for (int round = 0; round < 2; ++round) {
    multiply<<<count / 32, 32>>>();
    increment<<<count / 32, 32>>>(values);
    CHECK_CUDA(cudaDeviceSynchronize());
    ++(argc > 0 ? scale : values[0]);
  }
  for (int i = 0; i < count; ++i) CHECK(values[i] == (i * 3 + 1) * 4 + 1);
  CHECK(nested::pair.second == 4);

  int copy = 0;
  CHECK_CUDA(cudaMemcpyFromSymbol(&copy, scale, sizeof copy));
  CHECK(copy == 5);

  // The forms of these calls before CUDA 13.
  CHECK_CUDA(cudaMemPrefetchAsync(values, sizeof values, cudaCpuDeviceId));
  CHECK_CUDA(cudaMemAdvise(values, sizeof values, cudaMemAdviseSetReadMostly, 0));
  puts("PASS");
}
