// AXPY, SCAL, COPY and SWAP, cut into ranges of elements.
#include "runtime/libraries/cublas/blas.h"

using namespace mekong;
using namespace mekong::libraries;

namespace {

enum class Kind { axpy, scal, copy, swap };

template <class T, Kind kind>
struct Elementwise : BlasCall<T, 2> {
  static constexpr const char* names[] = {"x", "y", "alpha", "beta"};
  enum : unsigned { x, y };

  Tiling elements;
  Index steps[2];

  Grid grid() const { return {elements.tiles(), 1, 1}; }
  Elements part(unsigned array, const Partition& blocks) const {
    return vector_part(elements.size(), steps[array], elements.of(blocks, 0));
  }
  double work(const Partition& blocks) const { return elements.of(blocks, 0).count; }

  void touch(const Partition& blocks, Touches& touches) const {
    this->touch_scalars(touches);
    if (kind == Kind::scal || kind == Kind::swap)
      touches.updates(x, part(x, blocks));
    else
      touches.reads(x, part(x, blocks));
    if (kind == Kind::copy) touches.overwrites(y, part(y, blocks));
    if (kind == Kind::axpy || kind == Kind::swap) touches.updates(y, part(y, blocks));
  }

  void run_on_cpu(const Partition& blocks) const {
    const Index n = elements.of(blocks, 0).count;
    T* const xs = this->at(x, part(x, blocks).first);
    const T factor = *this->scalar(this->alpha);
    if (kind == Kind::scal) return call_cblas<T>("scal", n, factor, xs, steps[x]);
    T* const ys = this->at(y, part(y, blocks).first);
    if (kind == Kind::axpy) return call_cblas<T>("axpy", n, factor, xs, steps[x], ys, steps[y]);
    call_cblas<T>(kind == Kind::copy ? "copy" : "swap", n, xs, steps[x], ys, steps[y]);
  }

  int run_on_gpu(const Partition& blocks, cudaStream_t stream) const {
    const Index n = elements.of(blocks, 0).count;
    T* const xs = this->at(x, part(x, blocks).first);
    const T* const factor = this->scalar(this->alpha);
    if (kind == Kind::scal)
      return this->call_cublas(stream, for_type<T>(cublasSscal, cublasDscal), n, factor, xs,
                               steps[x]);
    T* const ys = this->at(y, part(y, blocks).first);
    if (kind == Kind::axpy)
      return this->call_cublas(stream, for_type<T>(cublasSaxpy, cublasDaxpy), n, factor, xs,
                               steps[x], ys, steps[y]);
    if (kind == Kind::copy)
      return this->call_cublas(stream, for_type<T>(cublasScopy, cublasDcopy), n, xs, steps[x], ys,
                               steps[y]);
    return this->call_cublas(stream, for_type<T>(cublasSswap, cublasDswap), n, xs, steps[x], ys,
                             steps[y]);
  }
};

} // namespace

MEKONG_DESCRIPTOR(cublasSaxpy, Elementwise<float, Kind::axpy>);
MEKONG_DESCRIPTOR(cublasDaxpy, Elementwise<double, Kind::axpy>);
MEKONG_DESCRIPTOR(cublasSscal, Elementwise<float, Kind::scal>);
MEKONG_DESCRIPTOR(cublasDscal, Elementwise<double, Kind::scal>);
MEKONG_DESCRIPTOR(cublasScopy, Elementwise<float, Kind::copy>);
MEKONG_DESCRIPTOR(cublasDcopy, Elementwise<double, Kind::copy>);
MEKONG_DESCRIPTOR(cublasSswap, Elementwise<float, Kind::swap>);
MEKONG_DESCRIPTOR(cublasDswap, Elementwise<double, Kind::swap>);

namespace {

template <Kind kind, class T>
cublasStatus_t run(const BlasState& state, int n, const T* alpha, const T* x, int x_step,
                   const T* y, int y_step) {
  if (n <= 0) return CUBLAS_STATUS_SUCCESS;
  // With a step of zero, all elements are written to one place.
  const bool is_divisible = y_step != 0 && (kind != Kind::swap || x_step != 0);
  Elementwise<T, kind> call{{}, is_divisible ? vector_tiling(n) : Tiling(n, n), {x_step, y_step}};
  call.set_up(state, {x, y}, alpha);
  return status_of(launch(call, state.stream));
}

template <class T>
cublasStatus_t axpy(const BlasState& state, int n, const T* alpha, const T* x, int x_step, T* y,
                    int y_step) {
  return alpha ? run<Kind::axpy>(state, n, alpha, x, x_step, y, y_step)
               : CUBLAS_STATUS_INVALID_VALUE;
}

template <class T>
cublasStatus_t scal(const BlasState& state, int n, const T* alpha, T* x, int step) {
  if (step <= 0) return CUBLAS_STATUS_SUCCESS;
  return alpha ? run<Kind::scal, T>(state, n, alpha, x, step, nullptr, 1)
               : CUBLAS_STATUS_INVALID_VALUE;
}

template <Kind kind, class T>
cublasStatus_t move(const BlasState& state, int n, const T* x, int x_step, T* y, int y_step) {
  return run<kind, T>(state, n, nullptr, x, x_step, y, y_step);
}

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define MEKONG_ELEMENTWISE(S, T)                                                                   \
  MEKONG_CUBLAS_FUNCTION(                                                                          \
      cublas##S##axpy_v2,                                                                          \
      (cublasHandle_t handle, int n, const T* alpha, const T* x, int incx, T* y, int incy), axpy,  \
      n, alpha, x, incx, y, incy)                                                                  \
  MEKONG_CUBLAS_FUNCTION(cublas##S##scal_v2,                                                       \
                         (cublasHandle_t handle, int n, const T* alpha, T* x, int incx), scal, n,  \
                         alpha, x, incx)                                                           \
  MEKONG_CUBLAS_FUNCTION(cublas##S##copy_v2,                                                       \
                         (cublasHandle_t handle, int n, const T* x, int incx, T* y, int incy),     \
                         move<Kind::copy>, n, x, incx, y, incy)                                    \
  MEKONG_CUBLAS_FUNCTION(cublas##S##swap_v2,                                                       \
                         (cublasHandle_t handle, int n, T* x, int incx, T* y, int incy),           \
                         move<Kind::swap>, n, x, incx, y, incy)
// NOLINTEND(bugprone-macro-parentheses)

MEKONG_ELEMENTWISE(S, float)
MEKONG_ELEMENTWISE(D, double)
