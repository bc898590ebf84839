// Just enough of CUDA for a host compiler to build a random program. It runs each operation at
// once, and one thread after the other, so its output is the reference for mekc's.
#pragma once

#include <math.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.
#define __global__
#define __device__
#define __host__
#define __constant__
#define __shared__ static
#define __launch_bounds__(...)
// NOLINTEND(bugprone-reserved-identifier)

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
inline dim3 gridDim, blockDim, blockIdx, threadIdx;

template <class Thread>
void run_grid(dim3 grid, dim3 block, Thread thread) {
  gridDim = grid;
  blockDim = block;
  for (unsigned b = 0; b < grid.x * grid.y * grid.z; ++b)
    for (unsigned t = 0; t < block.x * block.y * block.z; ++t) {
      blockIdx = {b % grid.x, b / grid.x % grid.y, b / grid.x / grid.y};
      threadIdx = {t % block.x, t / block.x % block.y, t / block.x / block.y};
      thread();
    }
}
#define LAUNCH(kernel, grid, block, ...) run_grid(grid, block, [&] { kernel(__VA_ARGS__); })

template <class T>
T min(T a, T b) {
  return a < b ? a : b;
}
template <class T>
T max(T a, T b) {
  return a < b ? b : a;
}
inline unsigned atomicAdd(unsigned* to, unsigned value) { return (*to += value) - value; }
inline void __threadfence() {} // NOLINT(bugprone-reserved-identifier)
inline void atomicSub(unsigned* to, unsigned value) { *to -= value; }
inline void atomicMin(unsigned* to, unsigned value) { *to = min(*to, value); }
inline void atomicMax(unsigned* to, unsigned value) { *to = max(*to, value); }
inline void atomicAnd(unsigned* to, unsigned value) { *to &= value; }
inline void atomicOr(unsigned* to, unsigned value) { *to |= value; }
inline void atomicXor(unsigned* to, unsigned value) { *to ^= value; }

using cudaStream_t = int;
using cudaEvent_t = int;
enum { cudaSuccess, cudaMemcpyDefault, cudaStreamNonBlocking, cudaHostAllocMapped };

template <class T>
void cudaMalloc(T** pointer, size_t bytes, int /*flags*/ = 0) {
  *pointer = static_cast<T*>(malloc(bytes));
}
#define cudaMallocManaged cudaMalloc
#define cudaHostAlloc cudaMalloc
#define cudaGetSymbolAddress(address, symbol) (*(address) = &(symbol))
#define cudaMemsetAsync(to, value, bytes, stream) memset(to, value, bytes)
#define cudaMemcpyAsync(to, from, bytes, kind, stream) memcpy(to, from, bytes)
#define cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, stream)             \
  for (int row = 0; row < (height); ++row)                                                         \
  memcpy((char*)(to) + row * (to_pitch), (char*)(from) + row * (from_pitch), width)
#define cudaStreamSynchronize(stream) cudaSuccess
#define cudaGetLastError() cudaSuccess
#define cudaGetErrorName(status) "cudaSuccess"
#define cudaStreamCreate(...)
#define cudaStreamCreateWithFlags(...)
#define cudaStreamWaitEvent(...)
#define cudaEventCreate(...)
#define cudaEventRecord(...)
#define cudaEventDestroy(...)
#define cudaLaunchHostFunc(stream, function, argument) function(argument)
