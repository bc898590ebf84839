// Atomics on one managed counter, from kernels in several streams whose other data lies on
// different devices. The stand-in driver ends the process if two GPUs make them at once.
#include "../compatibility/check.h"

__global__ void set(float* x) { x[blockIdx.x * blockDim.x + threadIdx.x] = 1; }

__global__ void sum(const float* x, int* total) {
  atomicAdd(total, static_cast<int>(x[blockIdx.x * blockDim.x + threadIdx.x]));
}

int main() {
  constexpr int n = 1 << 16, parts = 4;
  float* x = nullptr;
  int* total = nullptr;
  CHECK_CUDA(cudaMalloc(&x, n * sizeof(float)));
  CHECK_CUDA(cudaMallocManaged(&total, sizeof(int)));
  *total = 0;
  set<<<n / 256, 256>>>(x);
  CHECK_CUDA(cudaDeviceSynchronize());
  for (int part = 0; part < parts; ++part) {
    cudaStream_t stream = nullptr;
    CHECK_CUDA(cudaStreamCreate(&stream));
    sum<<<n / parts / 256, 256, 0, stream>>>(x + part * (n / parts), total);
  }
  CHECK_CUDA(cudaDeviceSynchronize());
  CHECK(*total == n);
  puts("PASS");
}
