#pragma once

#include "../compatibility/check.h"

#include <vector>

#define CHECK_FAILS(call, error)                                                                   \
  do {                                                                                             \
    CHECK((call) == (error));                                                                      \
    CHECK(cudaGetLastError() == (error));                                                          \
  } while (0)

constexpr int n = 8192, threads = 128, blocks = n / threads;
constexpr size_t bytes = n * sizeof(int);

/// Mirrors its input, so that nearly every element changes device.
static __global__ void mirror_add(int* out, const int* in, int add) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[n - 1 - i] + add;
}

static __global__ void count_from(int* out, int first) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = first + i;
}

inline int* device_array() {
  int* array = nullptr;
  CHECK_CUDA(cudaMalloc(&array, bytes));
  return array;
}

/// Whether element i of an array in any memory is `first + step * i`.
inline bool counts(const int* array, int first, int step = 1) {
  std::vector<int> host(n);
  CHECK_CUDA(cudaMemcpy(host.data(), array, bytes, cudaMemcpyDefault));
  for (int i = 0; i < n; ++i)
    if (host[i] != first + step * i) return false;
  return true;
}
