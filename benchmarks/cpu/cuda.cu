// The benchmark in CUDA.
#include "measure.h"

#define GLOBAL
#include "kernels.cuh"

template <class T>
T* upload(const Array<T>& host) {
  T* device = nullptr;
  cudaMalloc(&device, host.size() * sizeof(T));
  cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

template <class T>
Array<T> download(T* device, size_t count) {
  Array<T> host(count);
  cudaMemcpy(host.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost);
  return host;
}

void finish() { cudaDeviceSynchronize(); }

#define LAUNCH(kernel, grid, block, ...) kernel<<<grid, block>>>(__VA_ARGS__)
#define AS_FLOAT4(buffer) reinterpret_cast<const float4*>(buffer)
#include "launches.h"

int main(int count, char** words) {
  launches::run_all(count, words);
  return cudaGetLastError() != cudaSuccess;
}
