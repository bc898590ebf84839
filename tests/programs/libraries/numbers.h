// Numbers whose type is known only at run time, as the libraries' `Ex` forms have them.
#pragma once

#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <library_types.h>

#include <complex>
#include <cstdint>

namespace numbers {

using Number = std::complex<double>;

/// Calls `use` with `address` as a pointer of that type.
template <class Use>
auto with_type(cudaDataType type, const void* address, Use use) {
  void* const place = const_cast<void*>(address);
  switch (type) {
  case CUDA_R_16F: return use(static_cast<__half*>(place));
  case CUDA_R_16BF: return use(static_cast<__nv_bfloat16*>(place));
  case CUDA_R_32F: return use(static_cast<float*>(place));
  case CUDA_C_32F: return use(static_cast<std::complex<float>*>(place));
  case CUDA_C_64F: return use(static_cast<Number*>(place));
  case CUDA_R_32I: return use(static_cast<std::int32_t*>(place));
  case CUDA_R_64I: return use(static_cast<std::int64_t*>(place));
  default: return use(static_cast<double*>(place));
  }
}

inline bool is_complex(cudaDataType type) { return type == CUDA_C_32F || type == CUDA_C_64F; }
inline std::size_t bytes_of(cudaDataType type) {
  return with_type(type, nullptr, [](auto* typed) { return sizeof *typed; });
}

template <class T>
using Wide = std::conditional_t<sizeof(T) == 2, float, T>;
template <class T>
Number load(const T* from) { return Number(static_cast<Wide<T>>(*from)); }
template <class T>
void store(T* to, Number value) { *to = static_cast<Wide<T>>(value.real()); }
template <class T>
void store(std::complex<T>* to, Number value) { *to = std::complex<T>(value); }

inline Number load(cudaDataType type, const void* address) {
  return with_type(type, address, [](auto* typed) { return load(typed); });
}
inline void store(cudaDataType type, void* address, Number value) {
  with_type(type, address, [&](auto* typed) { store(typed, value); });
}

struct Pointer {
  const void* address;
  cudaDataType type;

  Pointer(const void* to, cudaDataType of) : address(to), type(of) {}
  Pointer(const int* to) : Pointer(to, CUDA_R_32I) {}
  Pointer(const float* to) : Pointer(to, CUDA_R_32F) {}
  Pointer(const double* to) : Pointer(to, CUDA_R_64F) {}
  Pointer(const cuComplex* to) : Pointer(to, CUDA_C_32F) {}
  Pointer(const cuDoubleComplex* to) : Pointer(to, CUDA_C_64F) {}

  Pointer operator+(long long elements) const { return {static_cast<const char*>(address) + elements * static_cast<long long>(bytes_of(type)), type}; }
  /// So that it can be given to the function for any type.
  template <class T>
  operator T*() const { return static_cast<T*>(const_cast<void*>(address)); }
};

/// cuBLASLt's approximation.
inline double gelu(double x) { return x * (1 + std::tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))) / 2; }
inline double gelu_slope(double x) { return (gelu(x + 1e-6) - gelu(x - 1e-6)) / 2e-6; }

} // namespace numbers
