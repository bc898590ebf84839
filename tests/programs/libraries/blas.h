// What the tests of cuBLAS's descriptors share.
#pragma once

#include "arrays.h"

#include <cublas_v2.h>

#define CHECK_BLAS(call) CHECK((call) == CUBLAS_STATUS_SUCCESS)
/// Calls the one of four functions that is for `type`.
#define BLAS_AS(S, D, C, Z, ...)                                                                   \
  CHECK_BLAS(type == CUDA_R_32F   ? cublas##S(handle, __VA_ARGS__)                                 \
             : type == CUDA_R_64F ? cublas##D(handle, __VA_ARGS__)                                 \
             : type == CUDA_C_32F ? cublas##C(handle, __VA_ARGS__)                                 \
                                  : cublas##Z(handle, __VA_ARGS__))
#define BLAS(name, ...) BLAS_AS(S##name, D##name, C##name, Z##name, __VA_ARGS__)

inline cublasHandle_t handle;

inline cublasOperation_t any_operation() { return static_cast<cublasOperation_t>(between(0, 3) % 3); }
inline int any_step() { return between(1, 2) * (between(0, 3) ? 1 : -1); }

struct Operand : Matrix {
  cublasOperation_t operation;
  Operand(cudaDataType of, int rows, int columns, cublasOperation_t op = CUBLAS_OP_N, int batch = 1)
      : Matrix(of, rows, columns, op != CUBLAS_OP_N, batch), operation(op) {}
  Number value(int i, int j, int which = 0) {
    return operation == CUBLAS_OP_C ? std::conj((*this)(i, j, which)) : (*this)(i, j, which);
  }
};

/// Calls `test` with each of the four types, in both pointer modes, in a stream of its own.
template <class Test>
void for_each_type_and_mode(Test test) {
  cudaStream_t stream;
  CHECK_CUDA(cudaStreamCreate(&stream));
  CHECK_BLAS(cublasCreate(&handle));
  CHECK_BLAS(cublasSetStream(handle, stream));
  for (const cublasPointerMode_t mode : {CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE}) {
    scalars_on_device = mode == CUBLAS_POINTER_MODE_DEVICE;
    CHECK_BLAS(cublasSetPointerMode(handle, mode));
    for (const cudaDataType type : {CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F}) test(type);
  }
}
