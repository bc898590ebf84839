// Every kernel here stores, for each thread, a number that says where it thinks it is.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr unsigned blocks = 20, threads = 8;

/// `launch` gets a buffer, and must leave `stamp + 1000 * blocks + block` in it for each thread.
template <class Launch>
void check(const char* name, Launch launch, unsigned stamp = 0) {
  unsigned* device = nullptr;
  std::vector<unsigned> host(blocks * threads);
  cudaMalloc(&device, host.size() * sizeof(unsigned));
  launch(device);
  cudaMemcpy(host.data(), device, host.size() * sizeof(unsigned), cudaMemcpyDeviceToHost);
  cudaFree(device);
  for (unsigned i = 0; i < host.size(); ++i)
    if (host[i] != stamp + 1000 * blocks + i / threads || cudaGetLastError() != cudaSuccess) {
      std::printf("FAIL: %s stored %u at %u\n", name, host[i], i);
      std::exit(1);
    }
}

#define CHECK(...) check(#__VA_ARGS__, [](unsigned* out) { __VA_ARGS__<<<blocks, threads>>>(out); })
#define SLOT (blockIdx.x * blockDim.x + threadIdx.x)
#define PLACE (1000 * gridDim.x + blockIdx.x)
