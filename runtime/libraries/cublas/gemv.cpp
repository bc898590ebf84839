// GEMV, cut into ranges of its result.
#include "runtime/libraries/cublas/blas.h"

using namespace mekong;
using namespace mekong::libraries;

namespace {

template <class T>
struct Gemv : BlasCall<T, 3> {
  static constexpr const char* names[] = {"A", "x", "y", "alpha", "beta"};
  enum : unsigned { a, x, y };

  Tiling results;
  Index inner, pitch, x_step, y_step, operation_code;

  cublasOperation_t operation() const { return static_cast<cublasOperation_t>(operation_code); }
  Grid grid() const { return {results.tiles(), 1, 1}; }
  Elements a_part(const Partition& blocks) const {
    return matrix_part(operation(), pitch, results.of(blocks, 0), {0, inner});
  }
  Elements y_part(const Partition& blocks) const {
    return vector_part(results.size(), y_step, results.of(blocks, 0));
  }
  double work(const Partition& blocks) const { return 1.0 * results.of(blocks, 0).count * inner; }

  void touch(const Partition& blocks, Touches& touches) const {
    this->touch_scalars(touches);
    touches.reads(a, a_part(blocks));
    touches.reads(x, vector_part(inner, x_step, {0, inner}));
    this->touch_result(touches, y, y_part(blocks));
  }

  void run_on_cpu(const Partition& blocks) const {
    const Elements matrix = a_part(blocks);
    T* const ys = this->at(y, y_part(blocks).first);
    const T factor = *this->scalar(this->beta);
    // Some releases of OpenBLAS multiply the old values by zero, which keeps a NaN.
    for (Index i = 0; number(factor) == Number<T>{} && i < results.of(blocks, 0).count; ++i)
      ys[i * std::abs(y_step)] = {};
    call_cblas<T>("gemv", column_major, cblas_value(operation()), matrix.repeats[0].count,
                  matrix.repeats[1].count, *this->scalar(this->alpha), this->at(a, matrix.first),
                  pitch, this->at(x, 0), x_step, factor, ys, y_step);
  }

  int run_on_gpu(const Partition& blocks, cudaStream_t stream) const {
    const Elements matrix = a_part(blocks);
    return this->call_cublas(stream, MEKONG_TYPED(gemv_v2), operation(), matrix.repeats[0].count,
                             matrix.repeats[1].count, this->scalar(this->alpha),
                             this->at(a, matrix.first), pitch, this->at(x, 0), x_step,
                             this->scalar(this->beta), this->at(y, y_part(blocks).first), y_step);
  }
};

} // namespace

MEKONG_DESCRIPTOR(cublasSgemv, Gemv<float>);
MEKONG_DESCRIPTOR(cublasDgemv, Gemv<double>);
MEKONG_DESCRIPTOR(cublasCgemv, Gemv<cuComplex>);
MEKONG_DESCRIPTOR(cublasZgemv, Gemv<cuDoubleComplex>);

namespace {

template <class T>
cublasStatus_t gemv(const BlasState& state, cublasOperation_t operation, int m, int n,
                    const T* alpha, const T* a, int lda, const T* x, int incx, const T* beta, T* y,
                    int incy) {
  if (!is_valid(operation) || m < 0 || n < 0 || lda < std::max(m, 1) || incx == 0 || incy == 0 ||
      !alpha || !beta)
    return CUBLAS_STATUS_INVALID_VALUE;
  if (m == 0 || n == 0) return CUBLAS_STATUS_SUCCESS;
  if (operation != CUBLAS_OP_N) std::swap(m, n);
  Gemv<T> call{{}, {m, 32}, n, lda, incx, incy, operation};
  call.set_up(state, {a, x, y}, alpha, beta);
  return status_of(launch(call, state.stream));
}

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define MEKONG_GEMV(S, T)                                                                          \
  MEKONG_CUBLAS_FUNCTION(cublas##S##gemv_v2,                                                       \
                         (cublasHandle_t handle, cublasOperation_t trans, int m, int n,            \
                          const T* alpha, const T* a, int lda, const T* x, int incx,               \
                          const T* beta, T* y, int incy),                                          \
                         gemv, trans, m, n, alpha, a, lda, x, incx, beta, y, incy)
// NOLINTEND(bugprone-macro-parentheses)

MEKONG_FOR_EACH_TYPE(MEKONG_GEMV)
