// AXPY, SCAL, COPY, SWAP and ROT, cut into ranges of elements.
#include "runtime/libraries/cublas/blas.h"

using namespace mekong;
using namespace mekong::libraries;

namespace {

enum class Kind { axpy, scal, copy, swap, rot };

/// A complex vector may have real scalars. Those of a rotation are its cosine and its sine.
template <class T, Kind kind, class S = T>
struct Elementwise : BlasCall<T, 2, S> {
  static constexpr bool changes_both = kind == Kind::swap || kind == Kind::rot;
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
    if (kind == Kind::scal || changes_both)
      touches.updates(x, part(x, blocks));
    else
      touches.reads(x, part(x, blocks));
    if (kind == Kind::copy) touches.overwrites(y, part(y, blocks));
    if (kind == Kind::axpy || changes_both) touches.updates(y, part(y, blocks));
  }

  /// Calls `function` with the arguments that BLAS and cuBLAS share. `pass` makes one of a scalar.
  template <class Function, class Pass>
  auto apply(const Partition& blocks, Function function, Pass pass) const {
    const Index n = elements.of(blocks, 0).count;
    const auto first = [&](unsigned array) { return this->at(array, part(array, blocks).first); };
    const auto alpha = pass(this->scalar(this->alpha)), beta = pass(this->scalar(this->beta));
    if constexpr (kind == Kind::scal)
      return function(n, alpha, first(x), steps[x]);
    else if constexpr (kind == Kind::axpy)
      return function(n, alpha, first(x), steps[x], first(y), steps[y]);
    else if constexpr (kind == Kind::rot)
      return function(n, first(x), steps[x], first(y), steps[y], alpha, beta);
    else
      return function(n, first(x), steps[x], first(y), steps[y]);
  }

  void run_on_cpu(const Partition& blocks) const {
    // OpenBLAS stores half of a complex number before it has read the other half of x.
    if constexpr (kind == Kind::axpy && is_complex<T>)
      if (this->arrays[x] == this->arrays[y] && steps[x] == steps[y]) {
        const Elements own = part(x, blocks);
        for (Index i = 0; i < own.repeats[0].count; ++i) {
          T& value = *this->at(x, own.first + i * own.repeats[0].stride);
          value =
              std::bit_cast<T>(number(*this->scalar(this->alpha)) * number(value) + number(value));
        }
        return;
      }
    constexpr const char* kinds[] = {"axpy", "scal", "copy", "swap", "rot"};
    const std::string name =
        std::string(std::is_same_v<S, T> ? "" : for_type<RealOf<S>>("s", "d")) +
        kinds[static_cast<int>(kind)];
    apply(
        blocks, [&](auto... arguments) { call_cblas<T>(name.c_str(), arguments...); },
        [](const S* scalar) { return *scalar; });
  }

  static constexpr auto in_cublas() {
    if constexpr (kind == Kind::axpy)
      return MEKONG_TYPED(axpy_v2);
    else if constexpr (kind == Kind::copy)
      return MEKONG_TYPED(copy_v2);
    else if constexpr (kind == Kind::swap)
      return MEKONG_TYPED(swap_v2);
    else if constexpr (kind == Kind::rot)
      return for_type<T>(cublasSrot, cublasDrot, cublasCsrot, cublasZdrot);
    else if constexpr (std::is_same_v<S, T>)
      return MEKONG_TYPED(scal_v2);
    else
      return for_type<S>(cublasCsscal, cublasZdscal);
  }

  int run_on_gpu(const Partition& blocks, cudaStream_t stream) const {
    return apply(
        blocks,
        [&](auto... arguments) { return this->call_cublas(stream, in_cublas(), arguments...); },
        [](const S* scalar) { return scalar; });
  }
};

} // namespace

#define MEKONG_DESCRIPTORS(S, T)                                                                   \
  MEKONG_DESCRIPTOR(cublas##S##axpy, Elementwise<T, Kind::axpy>);                                  \
  MEKONG_DESCRIPTOR(cublas##S##scal, Elementwise<T, Kind::scal>);                                  \
  MEKONG_DESCRIPTOR(cublas##S##copy, Elementwise<T, Kind::copy>);                                  \
  MEKONG_DESCRIPTOR(cublas##S##swap, Elementwise<T, Kind::swap>);
MEKONG_FOR_EACH_TYPE(MEKONG_DESCRIPTORS)
MEKONG_DESCRIPTOR(cublasCsscal, Elementwise<cuComplex, Kind::scal, float>);
MEKONG_DESCRIPTOR(cublasZdscal, Elementwise<cuDoubleComplex, Kind::scal, double>);
MEKONG_DESCRIPTOR(cublasSrot, Elementwise<float, Kind::rot>);
MEKONG_DESCRIPTOR(cublasDrot, Elementwise<double, Kind::rot>);
MEKONG_DESCRIPTOR(cublasCsrot, Elementwise<cuComplex, Kind::rot, float>);
MEKONG_DESCRIPTOR(cublasZdrot, Elementwise<cuDoubleComplex, Kind::rot, double>);

namespace {

template <Kind kind, class T, class S = T>
cublasStatus_t run(const BlasState& state, int n, const S* alpha, const T* x, int x_step,
                   const T* y, int y_step, const S* beta = nullptr) {
  using Call = Elementwise<T, kind, S>;
  if (n <= 0) return CUBLAS_STATUS_SUCCESS;
  // With a step of zero, all elements are written to one place.
  const bool is_divisible = y_step != 0 && (!Call::changes_both || x_step != 0);
  Call call{{}, is_divisible ? vector_tiling(n) : Tiling(n, n), {x_step, y_step}};
  call.set_up(state, {x, y}, alpha, beta);
  // Here `beta` is no factor of the old result, and must not make calls look different.
  call.ignores_old_result = 0;
  return status_of(launch(call, state.stream));
}

template <class T, class S>
cublasStatus_t rot(const BlasState& state, int n, T* x, int x_step, T* y, int y_step,
                   const S* cosine, const S* sine) {
  return cosine && sine ? run<Kind::rot>(state, n, cosine, x, x_step, y, y_step, sine)
                        : CUBLAS_STATUS_INVALID_VALUE;
}

template <class T>
cublasStatus_t axpy(const BlasState& state, int n, const T* alpha, const T* x, int x_step, T* y,
                    int y_step) {
  return alpha ? run<Kind::axpy>(state, n, alpha, x, x_step, y, y_step)
               : CUBLAS_STATUS_INVALID_VALUE;
}

template <class T, class S>
cublasStatus_t scal(const BlasState& state, int n, const S* alpha, T* x, int step) {
  if (step <= 0) return CUBLAS_STATUS_SUCCESS;
  return alpha ? run<Kind::scal, T>(state, n, alpha, x, step, nullptr, 1)
               : CUBLAS_STATUS_INVALID_VALUE;
}

template <Kind kind, class T>
cublasStatus_t move(const BlasState& state, int n, const T* x, int x_step, T* y, int y_step) {
  return run<kind, T, T>(state, n, nullptr, x, x_step, y, y_step);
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

#define MEKONG_ROT(name, T, S)                                                                     \
  MEKONG_CUBLAS_FUNCTION(                                                                          \
      name,                                                                                        \
      (cublasHandle_t handle, int n, T* x, int incx, T* y, int incy, const S* c, const S* s), rot, \
      n, x, incx, y, incy, c, s)
#define MEKONG_REAL_SCAL(name, T, S)                                                               \
  MEKONG_CUBLAS_FUNCTION(name, (cublasHandle_t handle, int n, const S* alpha, T* x, int incx),     \
                         scal, n, alpha, x, incx)
// NOLINTEND(bugprone-macro-parentheses)

MEKONG_FOR_EACH_TYPE(MEKONG_ELEMENTWISE)
MEKONG_ROT(cublasSrot_v2, float, float)
MEKONG_ROT(cublasDrot_v2, double, double)
MEKONG_ROT(cublasCsrot_v2, cuComplex, float)
MEKONG_ROT(cublasZdrot_v2, cuDoubleComplex, double)
MEKONG_REAL_SCAL(cublasCsscal_v2, cuComplex, float)
MEKONG_REAL_SCAL(cublasZdscal_v2, cuDoubleComplex, double)
