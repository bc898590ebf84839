// GEMM in all its forms. The grid's axes are C's rows, its columns, and either the batch or the
// inner dimension.
#include "runtime/libraries/cublas/mixed_product.h"

using namespace mekong;
using namespace mekong::libraries;

namespace {

/// The shape of a strided batch of products. The arrays are for A, B and C.
struct Shape {
  cublasOperation_t operations[2];
  Index m, n, k, pitches[3], strides[3], count;

  bool is_valid() const {
    const auto [op_a, op_b] = operations;
    return libraries::is_valid(op_a) && libraries::is_valid(op_b) &&
           std::min({m, n, k, count}) >= 0 &&
           pitches[0] >= std::max<Index>(1, op_a == CUBLAS_OP_N ? m : k) &&
           pitches[1] >= std::max<Index>(1, op_b == CUBLAS_OP_N ? k : n) &&
           pitches[2] >= std::max<Index>(1, m);
  }
};

/// If it `splits_inner`, beta is one, and each part adds the terms of its range to C.
template <class T, bool splits_inner = false>
struct Gemm : BlasCall<T, 3> {
  static constexpr const char* names[] = {"A", "B", "C", "alpha", "beta"};
  enum : unsigned { a, b, c };
  static constexpr ArrayType type_of(unsigned array) {
    return {.element_bytes = sizeof(T),
            .update = splits_inner && array == c ? AccessKind::atomic_add : AccessKind::write};
  }
  static constexpr unsigned serial_axes = splits_inner ? 0b100 : 0;

  Shape shape;

  Tiling rows() const { return {shape.m, 128}; }
  Tiling columns() const { return {shape.n, 32}; }
  Tiling depth() const {
    return splits_inner ? Tiling(shape.k, 128, 1024) : Tiling(shape.count, 1);
  }
  Range inner(const Partition& blocks) const {
    return splits_inner ? depth().of(blocks, 2) : Range{0, shape.k};
  }
  Range batch(const Partition& blocks) const {
    return splits_inner ? Range{0, 1} : depth().of(blocks, 2);
  }

  Grid grid() const { return {rows().tiles(), columns().tiles(), depth().tiles()}; }
  Elements part(unsigned array, const Partition& blocks) const {
    Elements elements =
        matrix_part(array == c ? CUBLAS_OP_N : shape.operations[array], shape.pitches[array],
                    array == b ? inner(blocks) : rows().of(blocks, 0),
                    array == a ? inner(blocks) : columns().of(blocks, 1));
    elements.first += batch(blocks).first * shape.strides[array];
    elements.repeats[2] = {batch(blocks).count, shape.strides[array]};
    return elements;
  }
  double work(const Partition& blocks) const {
    return 1.0 * rows().of(blocks, 0).count * columns().of(blocks, 1).count * batch(blocks).count *
           (inner(blocks).count + 1) * (is_complex<T> ? 4 : 1);
  }

  void touch(const Partition& blocks, Touches& touches) const {
    this->touch_scalars(touches);
    touches.reads(a, part(a, blocks));
    touches.reads(b, part(b, blocks));
    this->touch_result(touches, c, part(c, blocks));
  }

  void run_on_cpu(const Partition& blocks) const {
    for (Index i = 0; i < batch(blocks).count; ++i) {
      const auto matrix = [&](unsigned array) {
        return this->at(array, part(array, blocks).first + i * shape.strides[array]);
      };
      call_cblas<T>("gemm", column_major, cblas_value(shape.operations[a]),
                    cblas_value(shape.operations[b]), rows().of(blocks, 0).count,
                    columns().of(blocks, 1).count, inner(blocks).count, *this->scalar(this->alpha),
                    matrix(a), shape.pitches[a], matrix(b), shape.pitches[b],
                    *this->scalar(this->beta), matrix(c), shape.pitches[c]);
    }
  }

  int run_on_gpu(const Partition& blocks, cudaStream_t stream) const {
    const auto first = [&](unsigned array) { return this->at(array, part(array, blocks).first); };
    const Index m = rows().of(blocks, 0).count, n = columns().of(blocks, 1).count,
                k = inner(blocks).count;
    const auto [op_a, op_b] = shape.operations;
    const auto &pitches = shape.pitches, &strides = shape.strides;
    if (const Index count = batch(blocks).count; count > 1)
      return this->call_cublas(stream, MEKONG_TYPED(gemmStridedBatched), op_a, op_b, m, n, k,
                               this->scalar(this->alpha), first(a), pitches[a], strides[a],
                               first(b), pitches[b], strides[b], this->scalar(this->beta), first(c),
                               pitches[c], strides[c], count);
    return this->call_cublas(stream, MEKONG_TYPED(gemm_v2), op_a, op_b, m, n, k,
                             this->scalar(this->alpha), first(a), pitches[a], first(b), pitches[b],
                             this->scalar(this->beta), first(c), pitches[c]);
  }
};

} // namespace

MEKONG_DESCRIPTOR(cublasSgemm, Gemm<float>);
MEKONG_DESCRIPTOR(cublasDgemm, Gemm<double>);
MEKONG_DESCRIPTOR(cublasCgemm, Gemm<cuComplex>);
MEKONG_DESCRIPTOR(cublasZgemm, Gemm<cuDoubleComplex>);
MEKONG_DESCRIPTOR(cublasSgemm_splitK, Gemm<float, true>);
MEKONG_DESCRIPTOR(cublasDgemm_splitK, Gemm<double, true>);

namespace {

using Matrices = std::array<const void*, 3>;
using Outcome = std::optional<cublasStatus_t>;

struct Types {
  cudaDataType a, b, c;
  cublasComputeType_t arithmetic;

  /// Whether it is the plain GEMM of one type.
  bool are_plain() const {
    const bool is_double = c == CUDA_R_64F || c == CUDA_C_64F;
    return a == c && b == c && (is_double || c == CUDA_R_32F || c == CUDA_C_32F) &&
           arithmetic == (is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F);
  }
  Index bytes(unsigned array) const {
    return c == CUDA_C_32F ? 8 : c == CUDA_C_64F ? 16 : bytes_of(array == 2 ? c : a);
  }
};

template <class T>
constexpr Types types_of = [] {
  if (std::is_same_v<T, __half>)
    return Types{CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F};
  const cudaDataType type = for_type<T>(CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F);
  return Types{type, type, type, for_type<RealOf<T>>(CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_64F)};
}();

/// A product's fixed arguments.
struct Product {
  const BlasState& state;
  Types types;
  const void *alpha, *beta;

  template <class T, bool splits_inner = false>
  cudaError_t launch_typed(const Shape& shape, const Matrices& matrices, const void* factor) const {
    const auto typed = [](const void* pointer) { return static_cast<const T*>(pointer); };
    Gemm<T, splits_inner> call{{}, shape};
    call.set_up(state, {typed(matrices[0]), typed(matrices[1]), typed(matrices[2])}, typed(alpha),
                typed(factor));
    return launch(call, state.stream);
  }

  /// Where C is smaller than a factor, devices may rather add up their own Cs than exchange that.
  template <class T>
  cudaError_t launch_real(const Shape& shape, const Matrices& matrices) const {
    constexpr T one = 1;
    constexpr Index shortest = 256, long_enough_to_clear = 4;
    if (shape.count > 1 || state.pointer_mode != CUBLAS_POINTER_MODE_HOST || shape.k < shortest ||
        shape.k <= std::min(shape.m, shape.n) || setting() == Setting::one_gpu)
      return launch_typed<T>(shape, matrices, beta);
    const T factor = *static_cast<const T*>(beta);
    if (factor == 0 && shape.k >= long_enough_to_clear * std::max(shape.m, shape.n)) {
      if (const cudaError_t error =
              cudaMemset2DAsync(const_cast<void*>(matrices[2]), shape.pitches[2] * sizeof(T), 0,
                                shape.m * sizeof(T), shape.n, state.stream))
        return error;
    } else if (factor != 1) {
      return launch_typed<T>(shape, matrices, beta);
    }
    return launch_typed<T, true>(shape, matrices, &one);
  }

  cudaError_t launch_mixed(const Shape& shape, const Matrices& matrices) const {
    MixedProduct call{.rows = {shape.m, 128},
                      .columns = {shape.n, 32},
                      .batch = {shape.count, 1},
                      .inner = shape.k,
                      .arithmetic = types.arithmetic,
                      .math_mode = state.math_mode,
                      .pointer_mode = state.pointer_mode};
    for (const unsigned array : {call.a, call.b, call.c, call.d}) {
      const unsigned given = std::min(array, 2U);
      call.arrays[array] = const_cast<void*>(matrices[given]);
      call.matrices[array] = {given == 2 ? types.c : types.a,
                              given < 2 && shape.operations[given] != CUBLAS_OP_N, 0,
                              shape.pitches[given], shape.strides[given]};
    }
    call.set_scalars(alpha, beta);
    return call.launch_in(state.stream);
  }

  cudaError_t launch_batch(const Shape& shape, const Matrices& matrices) const {
    if (!types.are_plain()) return launch_mixed(shape, matrices);
    if (types.c == CUDA_R_32F) return launch_real<float>(shape, matrices);
    if (types.c == CUDA_R_64F) return launch_real<double>(shape, matrices);
    return types.c == CUDA_C_32F ? launch_typed<cuComplex>(shape, matrices, beta)
                                 : launch_typed<cuDoubleComplex>(shape, matrices, beta);
  }

  /// Launches one strided batch for each run of matrices that are evenly spaced in the same
  /// allocations.
  cudaError_t launch_runs(Shape shape, const std::vector<Matrices>& all) const {
    const auto step = [&](std::size_t to, unsigned array) {
      return reinterpret_cast<std::intptr_t>(all[to][array]) -
             reinterpret_cast<std::intptr_t>(all[to - 1][array]);
    };
    for (std::size_t first = 0, end = 1; first < all.size(); first = end++) {
      const auto continues = [&](unsigned array) {
        return step(end, array) == step(first + 1, array) && step(end, array) >= 0 &&
               step(end, array) % types.bytes(array) == 0 &&
               allocation_of(all[end][array]) == allocation_of(all[first][array]);
      };
      while (end < all.size() && continues(0) && continues(1) && continues(2)) ++end;
      shape.count = static_cast<Index>(end - first);
      for (unsigned array = 0; array < 3; ++array)
        shape.strides[array] = shape.count > 1 ? step(first + 1, array) / types.bytes(array) : 0;
      if (const cudaError_t error = launch_batch(shape, all[first])) return error;
    }
    return cudaSuccess;
  }

  /// Calls `run` unless the arguments leave nothing to do.
  template <class Run>
  Outcome checked(const Shape& shape, Run run) const {
    if (!types.are_plain() && !(types.a == types.b && can_mix(types.a, types.c, types.arithmetic)))
      return std::nullopt;
    if (!shape.is_valid() || !alpha || !beta) return CUBLAS_STATUS_INVALID_VALUE;
    return std::min({shape.m, shape.n, shape.count}) == 0 ? CUBLAS_STATUS_SUCCESS
                                                          : status_of(run());
  }

  Outcome strided(const Shape& shape, const Matrices& matrices) const {
    return checked(shape, [&] {
      const auto nth = [&](Index i) {
        Matrices shifted = matrices;
        for (unsigned array = 0; array < 3; ++array)
          shifted[array] = static_cast<const char*>(matrices[array]) +
                           i * shape.strides[array] * types.bytes(array);
        return shifted;
      };
      // A stride may be the distance between two allocations, which a footprint cannot follow.
      if (shape.count == 1 ||
          std::ranges::equal(matrices, nth(shape.count - 1), {}, allocation_of, allocation_of))
        return launch_batch(shape, matrices);
      std::vector<Matrices> all(shape.count);
      for (Index i = 0; i < shape.count; ++i) all[i] = nth(i);
      return launch_runs(shape, all);
    });
  }

  /// The lists lie in device memory, so this waits for the stream, and cannot be captured.
  Outcome listed(const Shape& shape, const Matrices& lists) const {
    if (is_captured(state.stream)) return std::nullopt;
    return checked(shape, [&] {
      std::vector<Matrices> all(shape.count);
      std::vector<const void*> list(shape.count);
      for (unsigned array = 0; array < 3; ++array) {
        if (const cudaError_t error =
                cudaMemcpyAsync(static_cast<void*>(list.data()), lists[array],
                                list.size() * sizeof(void*), cudaMemcpyDefault, state.stream))
          return error;
        if (const cudaError_t error = cudaStreamSynchronize(state.stream)) return error;
        for (Index i = 0; i < shape.count; ++i) all[i][array] = list[i];
      }
      return launch_runs(shape, all);
    });
  }
};

Outcome strided_ex(const BlasState& state, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                   int n, int k, const void* alpha, const void* a, cudaDataType type_a, int lda,
                   Index stride_a, const void* b, cudaDataType type_b, int ldb, Index stride_b,
                   const void* beta, void* c, cudaDataType type_c, int ldc, Index stride_c,
                   int count, cublasComputeType_t arithmetic, cublasGemmAlgo_t = {}) {
  return Product{state, {type_a, type_b, type_c, arithmetic}, alpha, beta}.strided(
      {{op_a, op_b}, m, n, k, {lda, ldb, ldc}, {stride_a, stride_b, stride_c}, count}, {a, b, c});
}

Outcome single_ex(const BlasState& state, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                  int n, int k, const void* alpha, const void* a, cudaDataType type_a, int lda,
                  const void* b, cudaDataType type_b, int ldb, const void* beta, void* c,
                  cudaDataType type_c, int ldc, cublasComputeType_t arithmetic = CUBLAS_COMPUTE_32F,
                  cublasGemmAlgo_t = {}) {
  return strided_ex(state, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b, type_b, ldb, 0, beta,
                    c, type_c, ldc, 0, 1, arithmetic);
}

Outcome listed_ex(const BlasState& state, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                  int n, int k, const void* alpha, const void* const* a, cudaDataType type_a,
                  int lda, const void* const* b, cudaDataType type_b, int ldb, const void* beta,
                  void* const* c, cudaDataType type_c, int ldc, int count,
                  cublasComputeType_t arithmetic, cublasGemmAlgo_t) {
  return Product{state, {type_a, type_b, type_c, arithmetic}, alpha, beta}.listed(
      {{op_a, op_b}, m, n, k, {lda, ldb, ldc}, {}, count}, {a, b, c});
}

template <class T>
Outcome strided(const BlasState& state, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                int n, int k, const T* alpha, const T* a, int lda, Index stride_a, const T* b,
                int ldb, Index stride_b, const T* beta, T* c, int ldc, Index stride_c, int count) {
  return Product{state, types_of<T>, alpha, beta}.strided(
      {{op_a, op_b}, m, n, k, {lda, ldb, ldc}, {stride_a, stride_b, stride_c}, count}, {a, b, c});
}

template <class T>
Outcome single(const BlasState& state, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,
               int k, const T* alpha, const T* a, int lda, const T* b, int ldb, const T* beta, T* c,
               int ldc) {
  return strided(state, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

template <class T>
Outcome listed(const BlasState& state, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,
               int k, const T* alpha, const T* const* a, int lda, const T* const* b, int ldb,
               const T* beta, T* const* c, int ldc, int count) {
  return Product{state, types_of<T>, alpha, beta}.listed(
      {{op_a, op_b}, m, n, k, {lda, ldb, ldc}, {}, count}, {a, b, c});
}

} // namespace

// Every form begins with these.
#define MEKONG_SIZES                                                                               \
  cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define MEKONG_GEMM_AS(name, S, T)                                                                 \
  MEKONG_CUBLAS_FUNCTION(name,                                                                     \
                         (MEKONG_SIZES, const T* alpha, const T* a, int lda, const T* b, int ldb,  \
                          const T* beta, T* c, int ldc),                                           \
                         single, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)         \
  MEKONG_CUBLAS_FUNCTION(cublas##S##gemmStridedBatched,                                            \
                         (MEKONG_SIZES, const T* alpha, const T* a, int lda, Index stride_a,       \
                          const T* b, int ldb, Index stride_b, const T* beta, T* c, int ldc,       \
                          Index stride_c, int count),                                              \
                         strided, op_a, op_b, m, n, k, alpha, a, lda, stride_a, b, ldb, stride_b,  \
                         beta, c, ldc, stride_c, count)                                            \
  MEKONG_CUBLAS_FUNCTION(cublas##S##gemmBatched,                                                   \
                         (MEKONG_SIZES, const T* alpha, const T* const* a, int lda,                \
                          const T* const* b, int ldb, const T* beta, T* const* c, int ldc,         \
                          int count),                                                              \
                         listed, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, count)
// NOLINTEND(bugprone-macro-parentheses)
#define MEKONG_GEMM(S, T) MEKONG_GEMM_AS(cublas##S##gemm_v2, S, T)

MEKONG_FOR_EACH_TYPE(MEKONG_GEMM)
MEKONG_GEMM_AS(cublasHgemm, H, __half)

MEKONG_CUBLAS_FUNCTION(cublasSgemmEx,
                       (MEKONG_SIZES, const float* alpha, const void* a, cudaDataType type_a,
                        int lda, const void* b, cudaDataType type_b, int ldb, const float* beta,
                        void* c, cudaDataType type_c, int ldc),
                       single_ex, op_a, op_b, m, n, k, alpha, a, type_a, lda, b, type_b, ldb, beta,
                       c, type_c, ldc)
MEKONG_CUBLAS_FUNCTION(cublasGemmEx,
                       (MEKONG_SIZES, const void* alpha, const void* a, cudaDataType type_a,
                        int lda, const void* b, cudaDataType type_b, int ldb, const void* beta,
                        void* c, cudaDataType type_c, int ldc, cublasComputeType_t arithmetic,
                        cublasGemmAlgo_t algorithm),
                       single_ex, op_a, op_b, m, n, k, alpha, a, type_a, lda, b, type_b, ldb, beta,
                       c, type_c, ldc, arithmetic, algorithm)
MEKONG_CUBLAS_FUNCTION(cublasGemmStridedBatchedEx,
                       (MEKONG_SIZES, const void* alpha, const void* a, cudaDataType type_a,
                        int lda, Index stride_a, const void* b, cudaDataType type_b, int ldb,
                        Index stride_b, const void* beta, void* c, cudaDataType type_c, int ldc,
                        Index stride_c, int count, cublasComputeType_t arithmetic,
                        cublasGemmAlgo_t algorithm),
                       strided_ex, op_a, op_b, m, n, k, alpha, a, type_a, lda, stride_a, b, type_b,
                       ldb, stride_b, beta, c, type_c, ldc, stride_c, count, arithmetic, algorithm)
MEKONG_CUBLAS_FUNCTION(cublasGemmBatchedEx,
                       (MEKONG_SIZES, const void* alpha, const void* const* a, cudaDataType type_a,
                        int lda, const void* const* b, cudaDataType type_b, int ldb,
                        const void* beta, void* const* c, cudaDataType type_c, int ldc, int count,
                        cublasComputeType_t arithmetic, cublasGemmAlgo_t algorithm),
                       listed_ex, op_a, op_b, m, n, k, alpha, a, type_a, lda, b, type_b, ldb, beta,
                       c, type_c, ldc, count, arithmetic, algorithm)
