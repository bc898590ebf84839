// Seeded random arrays, with a copy on the host for the expected results.
#pragma once

#include "../compatibility/check.h"
#include "numbers.h"

#include <cmath>
#include <random>
#include <vector>

using numbers::Number;
using numbers::Pointer;

inline int between(int lowest, int highest) {
  static std::mt19937 random(1);
  return lowest + static_cast<int>(random() % (highest - lowest + 1));
}

/// Its values are small multiples of a quarter, which every type holds exactly.
struct Array {
  cudaDataType type;
  std::vector<Number> host;
  Pointer device{nullptr, type};

  Array(cudaDataType of, std::size_t size) : type(of), host(size + 1) {
    for (Number& value : host) value = {between(-8, 8) / 4.0, numbers::is_complex(type) ? between(-8, 8) / 4.0 : 0};
    void* memory = nullptr;
    CHECK_CUDA(cudaMalloc(&memory, bytes()));
    device.address = memory;
    upload();
  }
  Array(const Array&) = delete;
  ~Array() { cudaFree(device); }

  std::size_t bytes() const { return host.size() * numbers::bytes_of(type); }
  void upload() {
    std::vector<char> packed(bytes());
    numbers::with_type(type, packed.data(), [&](auto* to) {
      for (const Number value : host) numbers::store(to++, value);
    });
    CHECK_CUDA(cudaMemcpy(device, packed.data(), bytes(), cudaMemcpyDefault));
  }
  std::vector<Number> download() const {
    std::vector<char> packed(bytes());
    CHECK_CUDA(cudaMemcpy(packed.data(), device, bytes(), cudaMemcpyDefault));
    std::vector<Number> got(host.size());
    numbers::with_type(type, packed.data(), [&](auto* from) {
      for (Number& value : got) value = numbers::load(from++);
    });
    return got;
  }
  /// Also of the elements that a call must leave alone.
  bool matches(double tolerance = 1e-4) const {
    if (numbers::bytes_of(type) == 2) tolerance *= 100;
    const std::vector<Number> got = download();
    for (std::size_t i = 0; i < got.size(); ++i)
      if (got[i] != host[i] && !(std::abs(got[i] - host[i]) <= tolerance * (1 + std::abs(host[i])))) return false;
    return true;
  }
};

inline bool scalars_on_device;

struct Scalar : Array {
  alignas(16) char on_host[16];

  explicit Scalar(cudaDataType of) : Array(of, 0) { set(value()); }
  Number value() const { return host[0]; }
  Pointer pointer() const { return scalars_on_device ? device : Pointer(on_host, type); }
  void set(Number to) { host[0] = to, upload(), numbers::store(type, on_host, to); }
  /// A factor of zero ignores even a NaN.
  Number times(Number other) const { return value() == 0.0 ? 0 : value() * other; }
  /// For a result.
  bool is(Number wanted) {
    if (!scalars_on_device) set(numbers::load(type, on_host));
    host[0] = wanted;
    return matches();
  }
};

struct Vector : Array {
  int size, step;
  Vector(cudaDataType of, int n, int apart = 1) : Array(of, n * std::abs(apart)), size(n), step(apart) {}
  Number& operator[](int i) { return host[(step < 0 ? i - size + 1 : i) * step]; }
};

/// A batch of column-major matrices with gaps, as they are after any transposition.
struct Matrix : Array {
  bool is_transposed;
  int pitch, stride;
  Matrix(cudaDataType of, int rows, int columns, bool transposed = false, int batch = 1)
      : Array(of, (rows + 2) * (columns + 2) * batch), is_transposed(transposed),
        pitch((transposed ? columns : rows) + between(1, 2)), stride((rows + 2) * (columns + 2)) {}
  Number& operator()(int i, int j, int which = 0) {
    return host[which * stride + (is_transposed ? j + i * pitch : i + j * pitch)];
  }
};
