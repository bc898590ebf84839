// DOT, NRM2 and ASUM. Each part leaves its result in an array with a slot for each block, and the
// same function then reduces that array.
#include "runtime/libraries/cublas/blas.h"

#include <cmath>
#include <vector>

using namespace mekong;
using namespace mekong::libraries;

namespace {

enum class Kind { dot, nrm2, asum };

template <class T, Kind kind>
struct Reduction : BlasCall<T, 3> {
  static constexpr const char* names[] = {"x", "y", "partial results", "alpha", "beta"};
  enum : unsigned { x, y, partials };

  Tiling elements;
  Index steps[2];

  Grid grid() const { return {elements.tiles(), 1, 1}; }
  Elements part(unsigned array, const Partition& blocks) const {
    return vector_part(elements.size(), steps[array], elements.of(blocks, 0));
  }
  double work(const Partition& blocks) const { return elements.of(blocks, 0).count; }

  void touch(const Partition& blocks, Touches& touches) const {
    touches.reads(x, part(x, blocks));
    if (kind == Kind::dot) touches.reads(y, part(y, blocks));
    touches.updates(partials, {blocks.first[0], {{blocks.end[0] - blocks.first[0], 1}}});
  }

  /// Block by block, so that the rounding does not depend on how threads share them.
  void run_on_cpu(const Partition& blocks) const {
    for (Partition one = blocks; one.first[0] < blocks.end[0]; ++one.first[0]) {
      one.end[0] = one.first[0] + 1;
      const Index n = elements.of(one, 0).count;
      const T* const xs = this->at(x, part(x, one).first);
      *this->at(partials, one.first[0]) =
          kind == Kind::dot
              ? call_cblas<T, T>("dot", n, xs, steps[x], this->at(y, part(y, one).first), steps[y])
              : call_cblas<T, T>(kind == Kind::nrm2 ? "nrm2" : "asum", n, xs, steps[x]);
    }
  }

  /// The slots of all but the first block stay zero.
  int run_on_gpu(const Partition& blocks, cudaStream_t stream) const {
    const Index n = elements.of(blocks, 0).count;
    const T* const xs = this->at(x, part(x, blocks).first);
    T* const slot = this->at(partials, blocks.first[0]);
    if (kind == Kind::dot)
      return this->call_cublas(stream, for_type<T>(cublasSdot, cublasDdot), n, xs, steps[x],
                               this->at(y, part(y, blocks).first), steps[y], slot);
    return this->call_cublas(stream,
                             kind == Kind::nrm2 ? for_type<T>(cublasSnrm2, cublasDnrm2)
                                                : for_type<T>(cublasSasum, cublasDasum),
                             n, xs, steps[x], slot);
  }
};

} // namespace

MEKONG_DESCRIPTOR(cublasSdot, Reduction<float, Kind::dot>);
MEKONG_DESCRIPTOR(cublasDdot, Reduction<double, Kind::dot>);
MEKONG_DESCRIPTOR(cublasSnrm2, Reduction<float, Kind::nrm2>);
MEKONG_DESCRIPTOR(cublasDnrm2, Reduction<double, Kind::nrm2>);
MEKONG_DESCRIPTOR(cublasSasum, Reduction<float, Kind::asum>);
MEKONG_DESCRIPTOR(cublasDasum, Reduction<double, Kind::asum>);

namespace {

template <Kind kind, class T>
cudaError_t reduce_blocks(BlasState state, Tiling elements, const T* x, int x_step, const T* y,
                          int y_step, T* partials) {
  state.pointer_mode = CUBLAS_POINTER_MODE_DEVICE;
  Reduction<T, kind> call{{}, elements, {x_step, y_step}};
  call.set_up(state, {x, y, partials});
  return launch(call, state.stream);
}

template <Kind kind, class T>
cudaError_t finish_on_host(cudaStream_t stream, const T* partials, unsigned count, T* result) {
  std::vector<T> values(count);
  // A copy to pageable memory has finished when it returns.
  const cudaError_t error =
      cudaMemcpyAsync(values.data(), partials, count * sizeof(T), cudaMemcpyDeviceToHost, stream);
  double total = 0;
  for (const double value : values)
    total = kind == Kind::nrm2 ? std::hypot(total, value) : total + value;
  if (error == cudaSuccess) *result = static_cast<T>(total);
  return error;
}

/// There is room for as many more elements behind the partial results.
template <Kind kind, class T>
cudaError_t finish_on_device(const BlasState& state, T* partials, unsigned count, T* result) {
  static const auto* const ones = new std::vector<T>(max_vector_tiles, 1);
  T* const weights = kind == Kind::dot ? partials + count : nullptr;
  if (weights)
    if (const cudaError_t error = cudaMemcpyAsync(weights, ones->data(), count * sizeof(T),
                                                  cudaMemcpyHostToDevice, state.stream))
      return error;
  return reduce_blocks<kind, T>(state, {count, count}, partials, 1, weights, 1, result);
}

template <Kind kind, class T>
cublasStatus_t reduce(const BlasState& state, int n, const T* x, int x_step, const T* y, int y_step,
                      T* result) {
  if (!result) return CUBLAS_STATUS_INVALID_VALUE;
  const bool is_on_device = state.pointer_mode == CUBLAS_POINTER_MODE_DEVICE;
  if (n <= 0 || (kind != Kind::dot && x_step <= 0)) {
    if (is_on_device) return status_of(cudaMemsetAsync(result, 0, sizeof(T), state.stream));
    *result = 0;
    return CUBLAS_STATUS_SUCCESS;
  }

  // A graph could not hand the result to the host.
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  if (!is_on_device) cudaStreamIsCapturing(state.stream, &capture);
  if (capture != cudaStreamCaptureStatusNone) return CUBLAS_STATUS_EXECUTION_FAILED;

  const Tiling elements = vector_tiling(n);
  const unsigned count = elements.tiles();
  T* partials = nullptr;
  cudaError_t error =
      cudaMallocAsync(reinterpret_cast<void**>(&partials), 2 * count * sizeof(T), state.stream);
  if (error != cudaSuccess) return status_of(error);
  error = cudaMemsetAsync(partials, 0, count * sizeof(T), state.stream);
  if (error == cudaSuccess)
    error = reduce_blocks<kind>(state, elements, x, x_step, y, y_step, partials);
  if (error == cudaSuccess)
    error = is_on_device ? finish_on_device<kind>(state, partials, count, result)
                         : finish_on_host<kind>(state.stream, partials, count, result);
  cudaFreeAsync(partials, state.stream);
  return status_of(error);
}

template <Kind kind, class T>
cublasStatus_t measure(const BlasState& state, int n, const T* x, int step, T* result) {
  return reduce<kind, T>(state, n, x, step, nullptr, 1, result);
}

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define MEKONG_REDUCTIONS(S, T)                                                                    \
  MEKONG_CUBLAS_FUNCTION(                                                                          \
      cublas##S##dot_v2,                                                                           \
      (cublasHandle_t handle, int n, const T* x, int incx, const T* y, int incy, T* result),       \
      reduce<Kind::dot>, n, x, incx, y, incy, result)                                              \
  MEKONG_CUBLAS_FUNCTION(cublas##S##nrm2_v2,                                                       \
                         (cublasHandle_t handle, int n, const T* x, int incx, T* result),          \
                         measure<Kind::nrm2>, n, x, incx, result)                                  \
  MEKONG_CUBLAS_FUNCTION(cublas##S##asum_v2,                                                       \
                         (cublasHandle_t handle, int n, const T* x, int incx, T* result),          \
                         measure<Kind::asum>, n, x, incx, result)
// NOLINTEND(bugprone-macro-parentheses)

MEKONG_REDUCTIONS(S, float)
MEKONG_REDUCTIONS(D, double)
