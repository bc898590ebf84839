// TRSM, cut into its right-hand sides: B's columns if A stands on the left, and otherwise its rows.
#include "runtime/libraries/cublas/blas.h"

using namespace mekong;
using namespace mekong::libraries;

namespace {

template <class T>
struct Trsm : BlasCall<T, 2> {
  static constexpr const char* names[] = {"A", "B", "alpha", "beta"};
  enum : unsigned { a, b };

  Tiling systems;
  Index order, pitches[2];
  cublasSideMode_t side;
  cublasFillMode_t triangle;
  cublasOperation_t operation;
  cublasDiagType_t diagonal;

  Grid grid() const { return {systems.tiles(), 1, 1}; }
  Elements b_part(const Partition& blocks) const {
    return matrix_part(side == CUBLAS_SIDE_LEFT ? CUBLAS_OP_N : CUBLAS_OP_T, pitches[b], {0, order},
                       systems.of(blocks, 0));
  }
  double work(const Partition& blocks) const {
    return 0.5 * order * order * systems.of(blocks, 0).count;
  }

  void touch(const Partition& blocks, Touches& touches) const {
    this->touch_scalars(touches);
    touches.reads(a, matrix_part(CUBLAS_OP_N, pitches[a], {0, order}, {0, order}));
    touches.updates(b, b_part(blocks));
  }

  void run_on_cpu(const Partition& blocks) const {
    const Elements part = b_part(blocks);
    call_cblas<T>("trsm", column_major, cblas_value(side), cblas_value(triangle),
                  cblas_value(operation), cblas_value(diagonal), part.repeats[0].count,
                  part.repeats[1].count, *this->scalar(this->alpha), this->at(a, 0), pitches[a],
                  this->at(b, part.first), pitches[b]);
  }

  int run_on_gpu(const Partition& blocks, cudaStream_t stream) const {
    const Elements part = b_part(blocks);
    return this->call_cublas(stream, MEKONG_TYPED(trsm_v2), side, triangle, operation, diagonal,
                             part.repeats[0].count, part.repeats[1].count,
                             this->scalar(this->alpha), this->at(a, 0), pitches[a],
                             this->at(b, part.first), pitches[b]);
  }
};

} // namespace

MEKONG_DESCRIPTOR(cublasStrsm, Trsm<float>);
MEKONG_DESCRIPTOR(cublasDtrsm, Trsm<double>);
MEKONG_DESCRIPTOR(cublasCtrsm, Trsm<cuComplex>);
MEKONG_DESCRIPTOR(cublasZtrsm, Trsm<cuDoubleComplex>);

namespace {

template <class T>
cublasStatus_t trsm(const BlasState& state, cublasSideMode_t side, cublasFillMode_t triangle,
                    cublasOperation_t operation, cublasDiagType_t diagonal, int m, int n,
                    const T* alpha, const T* a, int lda, T* b, int ldb) {
  const bool is_left = side == CUBLAS_SIDE_LEFT;
  if ((!is_left && side != CUBLAS_SIDE_RIGHT) || !is_valid(triangle) || !is_valid(operation) ||
      (diagonal != CUBLAS_DIAG_UNIT && diagonal != CUBLAS_DIAG_NON_UNIT) || m < 0 || n < 0 ||
      lda < std::max(1, is_left ? m : n) || ldb < std::max(1, m) || !alpha)
    return CUBLAS_STATUS_INVALID_VALUE;
  if (m == 0 || n == 0) return CUBLAS_STATUS_SUCCESS;
  Trsm<T> call{
      {}, {is_left ? n : m, 32}, is_left ? m : n, {lda, ldb}, side, triangle, operation, diagonal};
  call.set_up(state, {a, b}, alpha);
  return status_of(launch(call, state.stream));
}

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define MEKONG_TRSM(S, T)                                                                          \
  MEKONG_CUBLAS_FUNCTION(cublas##S##trsm_v2,                                                       \
                         (cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t uplo,     \
                          cublasOperation_t trans, cublasDiagType_t diag, int m, int n,            \
                          const T* alpha, const T* a, int lda, T* b, int ldb),                     \
                         trsm, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb)
// NOLINTEND(bugprone-macro-parentheses)

MEKONG_FOR_EACH_TYPE(MEKONG_TRSM)
