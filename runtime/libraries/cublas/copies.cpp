// cuBLAS's copies between the host and the device, which are the runtime's own.
#include "runtime/libraries/cublas/blas.h"

namespace {

/// Pitches count elements.
cublasStatus_t copy(int rows, int columns, int element_bytes, const void* from, int from_pitch,
                    void* to, int to_pitch, std::optional<cudaStream_t> stream = {}) {
  if (rows < 0 || columns < 0 || element_bytes <= 0 || from_pitch <= 0 || to_pitch <= 0)
    return CUBLAS_STATUS_INVALID_VALUE;
  const std::size_t size = element_bytes;
  const cudaError_t error =
      stream ? cudaMemcpy2DAsync(to, to_pitch * size, from, from_pitch * size, rows * size, columns,
                                 cudaMemcpyDefault, *stream)
             : cudaMemcpy2D(to, to_pitch * size, from, from_pitch * size, rows * size, columns,
                            cudaMemcpyDefault);
  return error == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_MAPPING_ERROR;
}

} // namespace

#define MEKONG_COPIES(verb)                                                                        \
  cublasStatus_t cublas##verb##Vector(int n, int size, const void* x, int x_step, void* y,         \
                                      int y_step) {                                                \
    return copy(1, n, size, x, x_step, y, y_step);                                                 \
  }                                                                                                \
  cublasStatus_t cublas##verb##Matrix(int rows, int columns, int size, const void* a, int lda,     \
                                      void* b, int ldb) {                                          \
    return copy(rows, columns, size, a, lda, b, ldb);                                              \
  }                                                                                                \
  cublasStatus_t cublas##verb##VectorAsync(int n, int size, const void* x, int x_step, void* y,    \
                                           int y_step, cudaStream_t stream) {                      \
    return copy(1, n, size, x, x_step, y, y_step, stream);                                         \
  }                                                                                                \
  cublasStatus_t cublas##verb##MatrixAsync(int rows, int columns, int size, const void* a,         \
                                           int lda, void* b, int ldb, cudaStream_t stream) {       \
    return copy(rows, columns, size, a, lda, b, ldb, stream);                                      \
  }

MEKONG_COPIES(Set)
MEKONG_COPIES(Get)
