// SYRK, cut into columns of C. A part is a triangle on the diagonal, and a product beside it.
#include "runtime/libraries/cublas/blas.h"

using namespace mekong;
using namespace mekong::libraries;

namespace {

template <class T>
struct Syrk : BlasCall<T, 2> {
  static constexpr const char* names[] = {"A", "C", "alpha", "beta"};
  enum : unsigned { a, c };

  Tiling columns;
  Index inner, pitches[2];
  cublasFillMode_t triangle;
  cublasOperation_t operation;

  Grid grid() const { return {columns.tiles(), 1, 1}; }
  /// The rows of C that these columns have off the diagonal.
  Range beside(Range own) const {
    const Index end = own.first + own.count;
    return triangle == CUBLAS_FILL_MODE_UPPER ? Range{0, own.first}
                                              : Range{end, columns.size() - end};
  }
  Elements a_part(Range rows) const { return matrix_part(operation, pitches[a], rows, {0, inner}); }
  Elements c_part(Range rows, Range own) const {
    return matrix_part(CUBLAS_OP_N, pitches[c], rows, own);
  }
  cublasOperation_t opposite() const {
    return operation == CUBLAS_OP_N ? CUBLAS_OP_T : CUBLAS_OP_N;
  }
  double work(const Partition& blocks) const {
    const Range own = columns.of(blocks, 0);
    return (own.count / 2.0 + beside(own).count) * own.count * (inner + 1);
  }

  void touch(const Partition& blocks, Touches& touches) const {
    this->touch_scalars(touches);
    const Range own = columns.of(blocks, 0);
    for (const Range rows : {own, beside(own)}) {
      touches.reads(a, a_part(rows));
      touches.updates(c, c_part(rows, own));
    }
  }

  void run_on_cpu(const Partition& blocks) const {
    const Range own = columns.of(blocks, 0), rest = beside(own);
    const T first = *this->scalar(this->alpha), second = *this->scalar(this->beta);
    const T* const own_rows = this->at(a, a_part(own).first);
    call_cblas<T>("syrk", column_major, cblas_value(triangle), cblas_value(operation), own.count,
                  inner, first, own_rows, pitches[a], second, this->at(c, c_part(own, own).first),
                  pitches[c]);
    if (rest.count == 0) return;
    call_cblas<T>("gemm", column_major, cblas_value(operation), cblas_value(opposite()), rest.count,
                  own.count, inner, first, this->at(a, a_part(rest).first), pitches[a], own_rows,
                  pitches[a], second, this->at(c, c_part(rest, own).first), pitches[c]);
  }

  int run_on_gpu(const Partition& blocks, cudaStream_t stream) const {
    const Range own = columns.of(blocks, 0), rest = beside(own);
    const T *const first = this->scalar(this->alpha), *const second = this->scalar(this->beta);
    const T* const own_rows = this->at(a, a_part(own).first);
    const int status = this->call_cublas(stream, MEKONG_TYPED(syrk_v2), triangle, operation,
                                         own.count, inner, first, own_rows, pitches[a], second,
                                         this->at(c, c_part(own, own).first), pitches[c]);
    if (status != 0 || rest.count == 0) return status;
    return this->call_cublas(stream, MEKONG_TYPED(gemm_v2), operation, opposite(), rest.count,
                             own.count, inner, first, this->at(a, a_part(rest).first), pitches[a],
                             own_rows, pitches[a], second, this->at(c, c_part(rest, own).first),
                             pitches[c]);
  }
};

} // namespace

MEKONG_DESCRIPTOR(cublasSsyrk, Syrk<float>);
MEKONG_DESCRIPTOR(cublasDsyrk, Syrk<double>);
MEKONG_DESCRIPTOR(cublasCsyrk, Syrk<cuComplex>);
MEKONG_DESCRIPTOR(cublasZsyrk, Syrk<cuDoubleComplex>);

namespace {

template <class T>
cublasStatus_t syrk(const BlasState& state, cublasFillMode_t triangle, cublasOperation_t operation,
                    int n, int k, const T* alpha, const T* a, int lda, const T* beta, T* c,
                    int ldc) {
  if (!is_valid(triangle) || !is_valid(operation) || n < 0 || k < 0 ||
      lda < std::max(1, operation == CUBLAS_OP_N ? n : k) || ldc < std::max(1, n) || !alpha ||
      !beta)
    return CUBLAS_STATUS_INVALID_VALUE;
  if (operation == CUBLAS_OP_C) {
    if (is_complex<T>) return CUBLAS_STATUS_INVALID_VALUE;
    operation = CUBLAS_OP_T;
  }
  if (n == 0) return CUBLAS_STATUS_SUCCESS;
  Syrk<T> call{{}, {n, 32}, k, {lda, ldc}, triangle, operation};
  call.set_up(state, {a, c}, alpha, beta);
  return status_of(launch(call, state.stream));
}

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define MEKONG_SYRK(S, T)                                                                          \
  MEKONG_CUBLAS_FUNCTION(cublas##S##syrk_v2,                                                       \
                         (cublasHandle_t handle, cublasFillMode_t uplo, cublasOperation_t trans,   \
                          int n, int k, const T* alpha, const T* a, int lda, const T* beta, T* c,  \
                          int ldc),                                                                \
                         syrk, uplo, trans, n, k, alpha, a, lda, beta, c, ldc)
// NOLINTEND(bugprone-macro-parentheses)

MEKONG_FOR_EACH_TYPE(MEKONG_SYRK)
