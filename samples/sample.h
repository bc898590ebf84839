// What the samples share. All of it is plain CUDA: nothing in a sample knows about mekc.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

inline void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::printf("FAIL: %s\n", cudaGetErrorString(error));
  std::exit(1);
}

/// A positive number from the command line.
inline int argument(int argc, char** argv, int position, int otherwise) {
  const int value = position < argc ? std::atoi(argv[position]) : otherwise;
  if (value > 0) return value;
  std::fprintf(stderr, "%s: '%s' is not a positive number\n", argv[0], argv[position]);
  std::exit(2);
}

inline unsigned blocks_for(int items, unsigned per_block) {
  return (items + per_block - 1) / per_block;
}

/// The same numbers in [0, 1) on every run.
inline std::vector<float> random_floats(size_t count) {
  static unsigned state = 1;
  std::vector<float> values(count);
  for (float& value : values) value = ((state = state * 1664525u + 1013904223u) >> 8) * 0x1p-24f;
  return values;
}

template <class T>
T* allocate(size_t count) {
  T* device = nullptr;
  check(cudaMalloc(&device, count * sizeof(T)));
  return device;
}

template <class T>
T* upload(const std::vector<T>& host) {
  T* device = allocate<T>(host.size());
  check(cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
  return device;
}

template <class T>
std::vector<T> download(const T* device, size_t count) {
  std::vector<T> host(count);
  check(cudaGetLastError());
  check(cudaMemcpy(host.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
  return host;
}

/// Ends the program unless a result is close to what the host computed.
inline void expect_near(double found, double expected, double tolerance, size_t index) {
  if (std::fabs(found - expected) <= tolerance) return;
  std::printf("FAIL: element %zu is %.9g, not %.9g\n", index, found, expected);
  std::exit(1);
}
