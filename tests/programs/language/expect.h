// Runs a kernel that writes one value for each thread, and compares with a formula on the host.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <vector>

/// The thread's number in a one-dimensional grid of blocks of any shape.
__device__ inline int rank_in_block() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}
__device__ inline int rank_in_grid() {
  return blockIdx.x * blockDim.x * blockDim.y * blockDim.z + rank_in_block();
}

inline int failures = 0;

inline void require_success(const char* what, cudaError_t error) {
  if (error == cudaSuccess) return;
  std::printf("FAIL %s: %s\n", what, cudaGetErrorName(error));
  std::exit(1);
}

template <class T>
std::vector<T> download(const char* what, const T* device, size_t count) {
  std::vector<T> host(count);
  require_success(what, cudaGetLastError());
  require_success(what, cudaMemcpy(host.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
  return host;
}

template <class T>
T* zeroed(size_t count) {
  T* device = nullptr;
  require_success("cudaMalloc", cudaMalloc(&device, count * sizeof(T)));
  require_success("cudaMemset", cudaMemset(device, 0, count * sizeof(T)));
  return device;
}

/// `wanted(t, n)` is the value of thread `t` in a block of `n`. The output starts as zero.
template <class Wanted>
void expect(const char* what, void (*kernel)(int*), dim3 block, Wanted wanted) {
  constexpr int blocks = 3;
  const int threads = block.x * block.y * block.z;
  int* out = zeroed<int>(blocks * threads);
  kernel<<<blocks, block, threads * sizeof(int)>>>(out);
  const std::vector<int> got = download(what, out, blocks * threads);
  cudaFree(out);
  for (int index = 0; index < blocks * threads; ++index) {
    const int value = wanted(index % threads, threads);
    if (got[index] == value) continue;
    std::printf("FAIL %s in blocks of %ux%ux%u: thread %d has %d, not %d\n", what, block.x, block.y,
                block.z, index, got[index], value);
    ++failures;
    return;
  }
}

/// Tries whole vectors, partial vectors, and rows that are shorter than a warp.
template <class Wanted>
void expect(const char* what, void (*kernel)(int*), Wanted wanted) {
  for (const dim3 block : {dim3(64), dim3(32, 3), dim3(8, 4, 2), dim3(48, 2)})
    expect(what, kernel, block, wanted);
}

#define EXPECT(kernel, ...) expect(#kernel, kernel, [&](int t, int n) -> int { __VA_ARGS__; })

inline int verdict() {
  if (failures == 0) std::puts("PASS");
  return failures != 0;
}
