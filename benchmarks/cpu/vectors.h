// The widest vectors of this processor, and glibc's maths on them. Left to itself, the compiler
// uses none of those functions beyond eight lanes.
#pragma once
#include <cstring>

#if defined(__AVX512F__)
#define LANES 16
#define VECTOR_ABI "_ZGVeN16"
#elif defined(__AVX2__)
#define LANES 8
#define VECTOR_ABI "_ZGVdN8"
#else
#define LANES 4
#define VECTOR_ABI "_ZGVbN4"
#endif

using Floats = float __attribute__((ext_vector_type(LANES)));
using Ints = int __attribute__((ext_vector_type(LANES)));

Floats exp(Floats) asm(VECTOR_ABI "v_expf");
Floats log(Floats) asm(VECTOR_ABI "v_logf");
Floats sin(Floats) asm(VECTOR_ABI "v_sinf");
Floats cos(Floats) asm(VECTOR_ABI "v_cosf");
Floats tanh(Floats) asm(VECTOR_ABI "v_tanhf");
Floats pow(Floats, Floats) asm(VECTOR_ABI "vv_powf");

inline Floats load(const float* from) {
  Floats vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

inline void store(float* to, Floats vector) { std::memcpy(to, &vector, sizeof vector); }

/// Alternate elements of `a` and `b`, from their lanes `first` onwards.
template <int first>
Floats zip(Floats a, Floats b) {
  Floats zipped;
#pragma unroll
  for (int lane = 0; lane < LANES; lane++) zipped[lane] = (lane % 2 ? b : a)[first + lane / 2];
  return zipped;
}
