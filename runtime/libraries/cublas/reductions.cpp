// DOT, NRM2, ASUM, IAMAX and IAMIN. Each part leaves its result in an array with a slot for each
// block, and that array is then reduced.
#include "runtime/libraries/cublas/blas.h"

#include <cmath>
#include <vector>

using namespace mekong;
using namespace mekong::libraries;

namespace {

/// `dotc` conjugates x.
enum class Kind { dot, dotc, nrm2, asum, amax, amin };

constexpr bool has_two_vectors(Kind kind) { return kind == Kind::dot || kind == Kind::dotc; }
constexpr bool finds_index(Kind kind) { return kind == Kind::amax || kind == Kind::amin; }

/// An index counts from 1, at the start of the block whose slot it lies in.
template <class T, Kind kind>
using Result = std::conditional_t<has_two_vectors(kind), T,
                                  std::conditional_t<finds_index(kind), int, RealOf<T>>>;

template <class T, Kind kind>
struct Reduction : BlasCall<T, 3> {
  using R = Result<T, kind>;
  static constexpr const char* names[] = {"x", "y", "partial results"};
  enum : unsigned { x, y, partials };
  static constexpr ArrayType type_of(unsigned array) {
    return {array == partials ? unsigned{sizeof(R)} : unsigned{sizeof(T)}};
  }

  Tiling elements;
  Index steps[2];

  Grid grid() const { return {elements.tiles(), 1, 1}; }
  Elements part(unsigned array, const Partition& blocks) const {
    return vector_part(elements.size(), steps[array], elements.of(blocks, 0));
  }
  T* first(unsigned array, const Partition& blocks) const {
    return this->at(array, part(array, blocks).first);
  }
  R* slot(const Partition& blocks) const {
    return static_cast<R*>(this->arrays[partials]) + blocks.first[0];
  }
  double work(const Partition& blocks) const { return elements.of(blocks, 0).count; }

  void touch(const Partition& blocks, Touches& touches) const {
    touches.reads(x, part(x, blocks));
    if (has_two_vectors(kind)) touches.reads(y, part(y, blocks));
    touches.updates(partials, {blocks.first[0], {{blocks.end[0] - blocks.first[0], 1}}});
  }

  void reduce_on_cpu(const Partition& blocks) const {
    const Index n = elements.of(blocks, 0).count;
    const T* const xs = first(x, blocks);
    if constexpr (finds_index(kind)) {
      const std::string name =
          std::string("i") + "sdcz"[type_index<T>] + (kind == Kind::amax ? "amax" : "amin");
      *slot(blocks) = 1 + call_cblas_by_name<std::size_t>(name, n, xs, steps[x]);
    } else if constexpr (!has_two_vectors(kind)) {
      const std::string letters = for_type<T>("s", "d", "sc", "dz");
      *slot(blocks) =
          call_cblas_by_name<R>(letters + (kind == Kind::nrm2 ? "nrm2" : "asum"), n, xs, steps[x]);
    } else if constexpr (is_complex<T>) {
      call_cblas<T>(kind == Kind::dot ? "dotu_sub" : "dotc_sub", n, xs, steps[x], first(y, blocks),
                    steps[y], slot(blocks));
    } else {
      *slot(blocks) = call_cblas<T, T>("dot", n, xs, steps[x], first(y, blocks), steps[y]);
    }
  }

  /// Sums go block by block, so that the rounding does not depend on how threads share them.
  void run_on_cpu(const Partition& blocks) const {
    if (finds_index(kind)) return reduce_on_cpu(blocks);
    for (Partition one = blocks; one.first[0] < blocks.end[0]; ++one.first[0]) {
      one.end[0] = one.first[0] + 1;
      reduce_on_cpu(one);
    }
  }

  static constexpr auto in_cublas() {
    if constexpr (kind == Kind::dot)
      return for_type<T>(cublasSdot, cublasDdot, cublasCdotu, cublasZdotu);
    else if constexpr (kind == Kind::dotc)
      return for_type<RealOf<T>>(cublasCdotc, cublasZdotc);
    else if constexpr (kind == Kind::nrm2)
      return for_type<T>(cublasSnrm2, cublasDnrm2, cublasScnrm2, cublasDznrm2);
    else if constexpr (kind == Kind::asum)
      return for_type<T>(cublasSasum, cublasDasum, cublasScasum, cublasDzasum);
    else if constexpr (kind == Kind::amax)
      return for_type<T>(cublasIsamax, cublasIdamax, cublasIcamax, cublasIzamax);
    else
      return for_type<T>(cublasIsamin, cublasIdamin, cublasIcamin, cublasIzamin);
  }

  /// The slots of all but the first block stay zero.
  int run_on_gpu(const Partition& blocks, cudaStream_t stream) const {
    const Index n = elements.of(blocks, 0).count;
    if constexpr (has_two_vectors(kind))
      return this->call_cublas(stream, in_cublas(), n, first(x, blocks), steps[x], first(y, blocks),
                               steps[y], slot(blocks));
    else
      return this->call_cublas(stream, in_cublas(), n, first(x, blocks), steps[x], slot(blocks));
  }
};

template <Kind kind, class T>
cudaError_t reduce_blocks(BlasState state, Tiling elements, const T* x, int x_step, const T* y,
                          int y_step, Result<T, kind>* partials) {
  state.pointer_mode = CUBLAS_POINTER_MODE_DEVICE;
  Reduction<T, kind> call{{}, elements, {x_step, y_step}};
  call.set_up(state, {x, y, nullptr});
  call.arrays[call.partials] = partials;
  return launch(call, state.stream);
}

/// A copy to pageable memory has finished when it returns.
template <class T>
cudaError_t download(T* to, const T* from, std::size_t count, cudaStream_t stream) {
  return cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault, stream);
}

template <Kind kind, class R>
cudaError_t add_on_host(cudaStream_t stream, const R* partials, unsigned count, R* result) {
  std::vector<R> values(count);
  if (const cudaError_t error = download(values.data(), partials, count, stream)) return error;
  std::conditional_t<is_complex<R>, std::complex<double>, double> total = 0;
  for (const R value : values)
    if constexpr (kind == Kind::nrm2)
      total = std::hypot(total, value);
    else
      total += number(value);
  *result = std::bit_cast<R>(static_cast<Number<R>>(total));
  return cudaSuccess;
}

/// There is room for as many more elements behind the partial results.
template <Kind kind, class R>
cudaError_t add_on_device(const BlasState& state, R* partials, unsigned count, R* result) {
  static const auto* const ones = new std::vector<Number<R>>(max_vector_tiles, 1);
  R* const weights = has_two_vectors(kind) ? partials + count : nullptr;
  if (weights)
    if (const cudaError_t error = cudaMemcpyAsync(weights, ones->data(), count * sizeof(R),
                                                  cudaMemcpyHostToDevice, state.stream))
      return error;
  constexpr Kind last = has_two_vectors(kind) ? Kind::dot : kind;
  return reduce_blocks<last, R>(state, {count, count}, partials, 1, weights, 1, result);
}

/// Compares the elements that the parts have found. Of equal ones, the first wins.
template <Kind kind, class T>
cudaError_t choose_index(const BlasState& state, Tiling elements, const T* x, int step,
                         const int* partials, int* result) {
  std::vector<int> indices(elements.tiles());
  if (const cudaError_t error = download(indices.data(), partials, indices.size(), state.stream))
    return error;
  int best = 0;
  RealOf<T> best_size = 0;
  for (unsigned block = 0; block < indices.size(); ++block) {
    if (indices[block] == 0) continue;
    const Index index = elements.of({{block}, {block + 1}, {}}, 0).first + indices[block];
    T value{};
    if (const cudaError_t error = download(&value, x + (index - 1) * step, 1, state.stream))
      return error;
    const RealOf<T> size = std::abs(std::real(number(value))) + std::abs(std::imag(number(value)));
    if (best != 0 && !(kind == Kind::amax ? size > best_size : size < best_size)) continue;
    best = index;
    best_size = size;
  }
  if (state.pointer_mode == CUBLAS_POINTER_MODE_DEVICE)
    return cudaMemcpyAsync(result, &best, sizeof best, cudaMemcpyDefault, state.stream);
  *result = best;
  return cudaSuccess;
}

template <Kind kind, class T>
cublasStatus_t reduce(const BlasState& state, int n, const T* x, int x_step, const T* y, int y_step,
                      Result<T, kind>* result) {
  using R = Result<T, kind>;
  if (!result) return CUBLAS_STATUS_INVALID_VALUE;
  const bool is_on_device = state.pointer_mode == CUBLAS_POINTER_MODE_DEVICE;
  if (n <= 0 || (!has_two_vectors(kind) && x_step <= 0)) {
    if (is_on_device) return status_of(cudaMemsetAsync(result, 0, sizeof(R), state.stream));
    *result = {};
    return CUBLAS_STATUS_SUCCESS;
  }

  // A graph could not hand anything to the host.
  if (!is_on_device && is_captured(state.stream)) return CUBLAS_STATUS_EXECUTION_FAILED;
  if (finds_index(kind) && is_on_device && (is_captured(state.stream) || !is_spread(x)))
    return status_of(reduce_blocks<kind>(state, {n, n}, x, x_step, y, y_step, result));

  const Tiling elements = vector_tiling(n);
  const unsigned count = elements.tiles();
  R* partials = nullptr;
  cudaError_t error =
      cudaMallocAsync(reinterpret_cast<void**>(&partials), 2 * count * sizeof(R), state.stream);
  if (error != cudaSuccess) return status_of(error);
  error = cudaMemsetAsync(partials, 0, count * sizeof(R), state.stream);
  if (error == cudaSuccess)
    error = reduce_blocks<kind>(state, elements, x, x_step, y, y_step, partials);
  if (error == cudaSuccess) {
    if constexpr (finds_index(kind))
      error = choose_index<kind>(state, elements, x, x_step, partials, result);
    else
      error = is_on_device ? add_on_device<kind>(state, partials, count, result)
                           : add_on_host<kind>(state.stream, partials, count, result);
  }
  cudaFreeAsync(partials, state.stream);
  return status_of(error);
}

template <Kind kind, class T>
cublasStatus_t measure(const BlasState& state, int n, const T* x, int step,
                       Result<T, kind>* result) {
  return reduce<kind, T>(state, n, x, step, nullptr, 1, result);
}

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define MEKONG_DOT(name, T, kind)                                                                  \
  MEKONG_DESCRIPTOR(cublas##name, Reduction<T, Kind::kind>);                                       \
  MEKONG_CUBLAS_FUNCTION(                                                                          \
      cublas##name##_v2,                                                                           \
      (cublasHandle_t handle, int n, const T* x, int incx, const T* y, int incy, T* result),       \
      reduce<Kind::kind>, n, x, incx, y, incy, result)

#define MEKONG_MEASURE(letters, T, kind, R)                                                        \
  MEKONG_DESCRIPTOR(cublas##letters##kind, Reduction<T, Kind::kind>);                              \
  MEKONG_CUBLAS_FUNCTION(cublas##letters##kind##_v2,                                               \
                         (cublasHandle_t handle, int n, const T* x, int incx, R* result),          \
                         measure<Kind::kind>, n, x, incx, result)

#define MEKONG_MEASURES(for_sums, for_indices, T)                                                  \
  MEKONG_MEASURE(for_sums, T, nrm2, RealOf<T>)                                                     \
  MEKONG_MEASURE(for_sums, T, asum, RealOf<T>)                                                     \
  MEKONG_MEASURE(for_indices, T, amax, int)                                                        \
  MEKONG_MEASURE(for_indices, T, amin, int)
// NOLINTEND(bugprone-macro-parentheses)

// The sums of partial results use the descriptors of earlier lines.
MEKONG_DOT(Sdot, float, dot)
MEKONG_DOT(Ddot, double, dot)
MEKONG_DOT(Cdotu, cuComplex, dot)
MEKONG_DOT(Zdotu, cuDoubleComplex, dot)
MEKONG_DOT(Cdotc, cuComplex, dotc)
MEKONG_DOT(Zdotc, cuDoubleComplex, dotc)
MEKONG_MEASURES(S, Is, float)
MEKONG_MEASURES(D, Id, double)
MEKONG_MEASURES(Sc, Ic, cuComplex)
MEKONG_MEASURES(Dz, Iz, cuDoubleComplex)
