// Seeded random arrays, with a copy on the host for the expected results.
#pragma once

#include "../compatibility/check.h"

#include <cmath>
#include <random>
#include <vector>

inline int between(int lowest, int highest) {
  static std::mt19937 random(1);
  return lowest + static_cast<int>(random() % (highest - lowest + 1));
}

template <class T>
struct Array {
  std::vector<T> host;
  T* device = nullptr;

  explicit Array(std::size_t size) : host(size + 1) {
    for (T& value : host) value = between(-8, 8) / T(4);
    CHECK_CUDA(cudaMalloc(&device, host.size() * sizeof(T)));
    upload();
  }
  Array(const Array&) = delete;
  ~Array() { cudaFree(device); }

  void upload() { CHECK_CUDA(cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyDefault)); }
  /// Also of the elements that a call must leave alone.
  bool matches(double tolerance = 1e-4) const {
    std::vector<T> got(host.size());
    CHECK_CUDA(cudaMemcpy(got.data(), device, got.size() * sizeof(T), cudaMemcpyDefault));
    for (std::size_t i = 0; i < got.size(); ++i)
      if (!(std::fabs(got[i] - host[i]) <= tolerance * (1 + std::fabs(host[i])))) return false;
    return true;
  }
};
