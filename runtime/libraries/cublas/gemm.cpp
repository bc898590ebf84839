// GEMM, plain and in strided batches. The grid's axes are C's rows, its columns, and the batch.
#include "runtime/libraries/cublas/blas.h"

using namespace mekong;
using namespace mekong::libraries;

namespace {

template <class T>
struct Gemm : BlasCall<T, 3> {
  static constexpr const char* names[] = {"A", "B", "C", "alpha", "beta"};
  enum : unsigned { a, b, c };

  Tiling rows, columns, batch;
  Index inner, pitches[3], strides[3];
  cublasOperation_t operations[2];

  Grid grid() const { return {rows.tiles(), columns.tiles(), batch.tiles()}; }
  Elements part(unsigned array, const Partition& blocks) const {
    const Range all{0, inner}, matrices = batch.of(blocks, 2);
    Elements elements = matrix_part(array == c ? CUBLAS_OP_N : operations[array], pitches[array],
                                    array == b ? all : rows.of(blocks, 0),
                                    array == a ? all : columns.of(blocks, 1));
    elements.first += matrices.first * strides[array];
    elements.repeats[2] = {matrices.count, strides[array]};
    return elements;
  }
  double work(const Partition& blocks) const {
    return 1.0 * rows.of(blocks, 0).count * columns.of(blocks, 1).count *
           batch.of(blocks, 2).count * (inner + 1);
  }

  void touch(const Partition& blocks, Touches& touches) const {
    this->touch_scalars(touches);
    touches.reads(a, part(a, blocks));
    touches.reads(b, part(b, blocks));
    this->touch_result(touches, c, part(c, blocks));
  }

  void run_on_cpu(const Partition& blocks) const {
    for (Index i = 0; i < batch.of(blocks, 2).count; ++i) {
      const auto matrix = [&](unsigned array) {
        return this->at(array, part(array, blocks).first + i * strides[array]);
      };
      call_cblas<T>("gemm", column_major, cblas_value(operations[a]), cblas_value(operations[b]),
                    rows.of(blocks, 0).count, columns.of(blocks, 1).count, inner,
                    *this->scalar(this->alpha), matrix(a), pitches[a], matrix(b), pitches[b],
                    *this->scalar(this->beta), matrix(c), pitches[c]);
    }
  }

  int run_on_gpu(const Partition& blocks, cudaStream_t stream) const {
    const auto first = [&](unsigned array) { return this->at(array, part(array, blocks).first); };
    const Index m = rows.of(blocks, 0).count, n = columns.of(blocks, 1).count;
    if (const Index count = batch.of(blocks, 2).count; count > 1)
      return this->call_cublas(stream,
                               for_type<T>(cublasSgemmStridedBatched, cublasDgemmStridedBatched),
                               operations[a], operations[b], m, n, inner, this->scalar(this->alpha),
                               first(a), pitches[a], strides[a], first(b), pitches[b], strides[b],
                               this->scalar(this->beta), first(c), pitches[c], strides[c], count);
    return this->call_cublas(stream, for_type<T>(cublasSgemm, cublasDgemm), operations[a],
                             operations[b], m, n, inner, this->scalar(this->alpha), first(a),
                             pitches[a], first(b), pitches[b], this->scalar(this->beta), first(c),
                             pitches[c]);
  }
};

} // namespace

MEKONG_DESCRIPTOR(cublasSgemm, Gemm<float>);
MEKONG_DESCRIPTOR(cublasDgemm, Gemm<double>);

namespace {

template <class T>
cublasStatus_t strided_gemm(const BlasState& state, cublasOperation_t op_a, cublasOperation_t op_b,
                            int m, int n, int k, const T* alpha, const T* a, int lda,
                            Index stride_a, const T* b, int ldb, Index stride_b, const T* beta,
                            T* c, int ldc, Index stride_c, int count) {
  if (!is_valid(op_a) || !is_valid(op_b) || std::min({m, n, k, count}) < 0 ||
      lda < std::max(1, op_a == CUBLAS_OP_N ? m : k) ||
      ldb < std::max(1, op_b == CUBLAS_OP_N ? k : n) || ldc < std::max(1, m) || !alpha || !beta)
    return CUBLAS_STATUS_INVALID_VALUE;
  if (m == 0 || n == 0 || count == 0) return CUBLAS_STATUS_SUCCESS;
  Gemm<T> call{{},
               {m, 128},
               {n, 32},
               {count, 1},
               k,
               {lda, ldb, ldc},
               {stride_a, stride_b, stride_c},
               {op_a, op_b}};
  call.set_up(state, {a, b, c}, alpha, beta);
  return status_of(launch(call, state.stream));
}

template <class T>
cublasStatus_t gemm(const BlasState& state, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                    int n, int k, const T* alpha, const T* a, int lda, const T* b, int ldb,
                    const T* beta, T* c, int ldc) {
  return strided_gemm(state, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

/// Calls `run` with a number of the type that an `Ex` call has throughout, if it has a descriptor.
template <class Run>
std::optional<cublasStatus_t> with_one_type(cublasHandle_t handle, cublasComputeType_t arithmetic,
                                            std::initializer_list<cudaDataType> types, Run run) {
  std::optional<BlasState> state = state_if_described(handle);
  const auto all_are = [&](cudaDataType type) {
    return std::ranges::count(types, type) == std::ssize(types);
  };
  if (!state) return std::nullopt;
  if (arithmetic == CUBLAS_COMPUTE_64F && all_are(CUDA_R_64F)) return run(*state, 0.0);
  if (arithmetic == CUBLAS_COMPUTE_32F_FAST_TF32)
    state->math_mode = CUBLAS_TF32_TENSOR_OP_MATH;
  else if (arithmetic != CUBLAS_COMPUTE_32F)
    return std::nullopt;
  return all_are(CUDA_R_32F) ? std::optional(run(*state, 0.0F)) : std::nullopt;
}

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define MEKONG_GEMM(S, T)                                                                          \
  MEKONG_CUBLAS_FUNCTION(cublas##S##gemm_v2,                                                       \
                         (cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,   \
                          int m, int n, int k, const T* alpha, const T* a, int lda, const T* b,    \
                          int ldb, const T* beta, T* c, int ldc),                                  \
                         gemm, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)           \
  MEKONG_CUBLAS_FUNCTION(cublas##S##gemmStridedBatched,                                            \
                         (cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,   \
                          int m, int n, int k, const T* alpha, const T* a, int lda,                \
                          Index stride_a, const T* b, int ldb, Index stride_b, const T* beta,      \
                          T* c, int ldc, Index stride_c, int count),                               \
                         strided_gemm, op_a, op_b, m, n, k, alpha, a, lda, stride_a, b, ldb,       \
                         stride_b, beta, c, ldc, stride_c, count)
// NOLINTEND(bugprone-macro-parentheses)

MEKONG_GEMM(S, float)
MEKONG_GEMM(D, double)

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                            int m, int n, int k, const void* alpha, const void* a,
                            cudaDataType type_a, int lda, const void* b, cudaDataType type_b,
                            int ldb, const void* beta, void* c, cudaDataType type_c, int ldc,
                            cublasComputeType_t arithmetic, cublasGemmAlgo_t algorithm) {
  const auto described = with_one_type(
      handle, arithmetic, {type_a, type_b, type_c}, [&]<class T>(const BlasState& state, T) {
        return gemm(state, op_a, op_b, m, n, k, static_cast<const T*>(alpha),
                    static_cast<const T*>(a), lda, static_cast<const T*>(b), ldb,
                    static_cast<const T*>(beta), static_cast<T*>(c), ldc);
      });
  if (described) return *described;
  // C++ callers also have an overload of this name.
  using Function =
      cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                     const void*, const void*, cudaDataType, int, const void*, cudaDataType, int,
                     const void*, void*, cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);
  return call_real<static_cast<Function&>(cublasGemmEx)>(
      "cublasGemmEx", "libcublas.so", Reach::any_memory, CUBLAS_STATUS_NOT_SUPPORTED, handle, op_a,
      op_b, m, n, k, alpha, a, type_a, lda, b, type_b, ldb, beta, c, type_c, ldc, arithmetic,
      algorithm);
}
