// GER, the rank-1 update of a real matrix. The grid's axes are A's rows and columns.
#include "runtime/libraries/cublas/blas.h"

using namespace mekong;
using namespace mekong::libraries;

namespace {

template <class T>
struct Ger : BlasCall<T, 3> {
  static constexpr const char* names[] = {"x", "y", "A", "alpha", "beta"};
  enum : unsigned { x, y, a };

  Tiling rows, columns;
  Index x_step, y_step, pitch;

  Grid grid() const { return {rows.tiles(), columns.tiles(), 1}; }
  Elements x_part(const Partition& blocks) const {
    return vector_part(rows.size(), x_step, rows.of(blocks, 0));
  }
  Elements y_part(const Partition& blocks) const {
    return vector_part(columns.size(), y_step, columns.of(blocks, 1));
  }
  Elements a_part(const Partition& blocks) const {
    return matrix_part(CUBLAS_OP_N, pitch, rows.of(blocks, 0), columns.of(blocks, 1));
  }
  double work(const Partition& blocks) const {
    return 1.0 * rows.of(blocks, 0).count * columns.of(blocks, 1).count;
  }

  void touch(const Partition& blocks, Touches& touches) const {
    this->touch_scalars(touches);
    touches.reads(x, x_part(blocks));
    touches.reads(y, y_part(blocks));
    // There is no beta, which `touch_result` would take for zero and so drop the old values.
    touches.updates(a, a_part(blocks));
  }

  void run_on_cpu(const Partition& blocks) const {
    call_cblas<T>("ger", column_major, rows.of(blocks, 0).count, columns.of(blocks, 1).count,
                  *this->scalar(this->alpha), this->at(x, x_part(blocks).first), x_step,
                  this->at(y, y_part(blocks).first), y_step, this->at(a, a_part(blocks).first),
                  pitch);
  }

  int run_on_gpu(const Partition& blocks, cudaStream_t stream) const {
    return this->call_cublas(stream, for_type<T>(cublasSger_v2, cublasDger_v2),
                             rows.of(blocks, 0).count, columns.of(blocks, 1).count,
                             this->scalar(this->alpha), this->at(x, x_part(blocks).first), x_step,
                             this->at(y, y_part(blocks).first), y_step,
                             this->at(a, a_part(blocks).first), pitch);
  }
};

template <class T>
cublasStatus_t ger(const BlasState& state, int m, int n, const T* alpha, const T* x, int incx,
                   const T* y, int incy, T* a, int lda) {
  if (m < 0 || n < 0 || incx == 0 || incy == 0 || lda < std::max(m, 1) || !alpha)
    return CUBLAS_STATUS_INVALID_VALUE;
  if (m == 0 || n == 0) return CUBLAS_STATUS_SUCCESS;
  // A factor of zero changes nothing, so no operand needs to move.
  if (state.pointer_mode == CUBLAS_POINTER_MODE_HOST && *alpha == 0) return CUBLAS_STATUS_SUCCESS;
  Ger<T> call{{}, {m, 128}, {n, 32}, incx, incy, lda};
  call.set_up(state, {x, y, a}, alpha);
  return status_of(launch(call, state.stream));
}

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define MEKONG_GER(S, T)                                                                           \
  MEKONG_DESCRIPTOR(cublas##S##ger, Ger<T>);                                                       \
  MEKONG_CUBLAS_FUNCTION(cublas##S##ger_v2,                                                        \
                         (cublasHandle_t handle, int m, int n, const T* alpha, const T* x,         \
                          int incx, const T* y, int incy, T* a, int lda),                          \
                         ger, m, n, alpha, x, incx, y, incy, a, lda)
// NOLINTEND(bugprone-macro-parentheses)

MEKONG_GER(S, float)
MEKONG_GER(D, double)
