#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                           \
  do {                                                                                             \
    if (condition) break;                                                                          \
    printf("FAIL line %d: %s\n", __LINE__, #condition);                                            \
    exit(1);                                                                                       \
  } while (0)

#define CHECK_CUDA(call) CHECK((call) == cudaSuccess)

/// Device memory that starts as zeros.
template <class T, int count>
struct Results {
  T* device;
  T host[count];

  Results() {
    CHECK_CUDA(cudaMalloc(&device, sizeof host));
    CHECK_CUDA(cudaMemset(device, 0, sizeof host));
  }
  ~Results() { cudaFree(device); }

  const T* fetch() {
    CHECK_CUDA(cudaGetLastError());
    CHECK_CUDA(cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost));
    return host;
  }
};
