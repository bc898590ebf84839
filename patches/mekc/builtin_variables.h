// `threadIdx` and its kin as the ordinary values that they are under nvcc. Clang's own cannot be
// copied. The driver turns each read into one of a register; see mekc/dialect/builtin_variables.h.
#pragma once

#define __CUDA_BUILTIN_VARS_H

struct uint3;
struct dim3;

extern const __attribute__((device)) uint3 threadIdx, blockIdx;
extern const __attribute__((device)) dim3 blockDim, gridDim;
__attribute__((device)) const int warpSize = 32;

// Clang's headers go on to define these conversions.
#define __MEKC_UNUSED_CLASS(name)                                                                  \
  struct __cuda_builtin_##name##_t {                                                               \
    unsigned x, y, z;                                                                              \
    __attribute__((device)) operator dim3() const;                                                 \
    __attribute__((device)) operator uint3() const;                                                \
  };
__MEKC_UNUSED_CLASS(threadIdx)
__MEKC_UNUSED_CLASS(blockIdx)
__MEKC_UNUSED_CLASS(blockDim)
__MEKC_UNUSED_CLASS(gridDim)
#undef __MEKC_UNUSED_CLASS
