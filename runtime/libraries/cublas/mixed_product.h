// D = epilogue(alpha op(A) op(B) + beta C), with types that are known only at run time. This is the
// descriptor of cublasLtMatmul, and of GEMM's `Ex` forms where they mix types.
#pragma once

#include "runtime/libraries/cublas/blas.h"

#include <cublasLt.h>

namespace mekong::libraries {

/// Zero for a type that `MixedProduct` does not know.
unsigned bytes_of(cudaDataType type);
/// Whether it can multiply matrices of one type into one of another, with that arithmetic.
bool can_mix(cudaDataType factors, cudaDataType result, cublasComputeType_t arithmetic);
/// The type of alpha and beta.
cudaDataType scale_type_of(cublasComputeType_t arithmetic);

/// The grid's axes are D's rows, its columns, and the batch. Footprints count bytes.
struct MixedProduct {
  static constexpr const char* names[] = {"A", "B", "C", "D", "bias", "auxiliary", "alpha", "beta"};
  static constexpr unsigned element_bytes = 1;
  enum : unsigned { a, b, c, d, bias, auxiliary, alpha, beta };

  struct Matrix {
    cudaDataType type = CUDA_R_32F;
    short is_transposed = 0, is_row_major = 0;
    Index pitch = 0, stride = 0;

    /// Whether the elements of a column, after any transposition, are `pitch` apart.
    bool lies_across() const { return is_transposed != is_row_major; }
  };

  void* arrays[8]{}; ///< Null for those that it does not use, C included if beta is zero.
  Tiling rows, columns, batch;
  Index inner = 0;
  Matrix matrices[6];
  cublasComputeType_t arithmetic = CUBLAS_COMPUTE_32F;
  cublasMath_t math_mode = CUBLAS_DEFAULT_MATH;
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
  unsigned epilogue = 0; ///< cuBLASLt's, or zero if the call is cuBLAS's.
  double scalars[2]{};   ///< Each begins with a number of the scale type.

  /// Needs the pointer mode, the arithmetic and the arrays.
  void set_scalars(const void* first, const void* second);
  cudaError_t launch_in(cudaStream_t stream) const;

  Grid grid() const { return {rows.tiles(), columns.tiles(), batch.tiles()}; }
  double work(const Partition& blocks) const;
  void touch(const Partition& blocks, Touches& touches) const;
  static const char* obstacle_on_cpus() { return obstacle_to_openblas(); }
  void run_on_cpu(const Partition& blocks) const;
  int run_on_gpu(const Partition& blocks, cudaStream_t stream) const;

  /// The repeats are the bytes of one line, the lines, and the batch.
  Elements part(unsigned array, const Partition& blocks) const;
  std::byte* first(unsigned array, const Partition& blocks) const;
  const void* scalar(unsigned which) const {
    return arrays[which] ? arrays[which] : &scalars[which - alpha];
  }
};

/// Runs a part through cuBLASLt.
int run_matmul(const MixedProduct& product, const Partition& blocks, cudaStream_t stream);

} // namespace mekong::libraries
