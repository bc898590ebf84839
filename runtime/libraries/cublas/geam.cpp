// GEAM, the sum of two matrices that may be transposed. The grid's axes are C's rows and columns.
#include "runtime/libraries/cublas/blas.h"

using namespace mekong;
using namespace mekong::libraries;

namespace {

template <class T>
struct Geam : BlasCall<T, 3> {
  static constexpr const char* names[] = {"A", "B", "C", "alpha", "beta"};
  enum : unsigned { a, b, c };

  Tiling rows, columns;
  Index pitches[3];
  cublasOperation_t operations[2];

  Grid grid() const { return {rows.tiles(), columns.tiles(), 1}; }
  Elements part(unsigned array, const Partition& blocks) const {
    return matrix_part(array == c ? CUBLAS_OP_N : operations[array], pitches[array],
                       rows.of(blocks, 0), columns.of(blocks, 1));
  }
  /// A matrix whose factor is zero may be null.
  T* first(unsigned array, const Partition& blocks) const {
    return this->arrays[array] ? this->at(array, part(array, blocks).first) : nullptr;
  }
  double work(const Partition& blocks) const {
    return 2.0 * rows.of(blocks, 0).count * columns.of(blocks, 1).count;
  }

  void touch(const Partition& blocks, Touches& touches) const {
    this->touch_scalars(touches);
    for (const unsigned array : {a, b})
      if (this->arrays[array]) touches.reads(array, part(array, blocks));
    touches.overwrites(c, part(c, blocks));
  }

  void run_on_cpu(const Partition& blocks) const {
    const T* const terms[] = {first(a, blocks), first(b, blocks)};
    const Number<T> factors[] = {number(*this->scalar(this->alpha)),
                                 number(*this->scalar(this->beta))};
    const auto term = [&](unsigned array, Index i, Index j) -> Number<T> {
      if (factors[array] == Number<T>{}) return {};
      if (operations[array] != CUBLAS_OP_N) std::swap(i, j);
      Number<T> value = number(terms[array][i + j * pitches[array]]);
      if constexpr (is_complex<T>)
        if (operations[array] == CUBLAS_OP_C) value = std::conj(value);
      return factors[array] * value;
    };
    T* const sums = first(c, blocks);
    const Index m = rows.of(blocks, 0).count, n = columns.of(blocks, 1).count;
    // A transposed matrix stays in the cache for a band of so many rows.
    constexpr Index band = 64;
    for (Index top = 0; top < m; top += band)
      for (Index j = 0; j < n; ++j)
        for (Index i = top; i < std::min(m, top + band); ++i)
          sums[i + j * pitches[c]] = std::bit_cast<T>(term(a, i, j) + term(b, i, j));
  }

  int run_on_gpu(const Partition& blocks, cudaStream_t stream) const {
    return this->call_cublas(
        stream, MEKONG_TYPED(geam), operations[a], operations[b], rows.of(blocks, 0).count,
        columns.of(blocks, 1).count, this->scalar(this->alpha), first(a, blocks), pitches[a],
        this->scalar(this->beta), first(b, blocks), pitches[b], first(c, blocks), pitches[c]);
  }
};

template <class T>
cublasStatus_t geam(const BlasState& state, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                    int n, const T* alpha, const T* a, int lda, const T* beta, const T* b, int ldb,
                    T* c, int ldc) {
  const auto is_bad = [&](cublasOperation_t operation, const T* matrix, int pitch) {
    return !is_valid(operation) || pitch < std::max(1, operation == CUBLAS_OP_N ? m : n) ||
           (matrix == c && (operation != CUBLAS_OP_N || pitch != ldc));
  };
  if (m < 0 || n < 0 || is_bad(op_a, a, lda) || is_bad(op_b, b, ldb) || ldc < std::max(1, m) ||
      !alpha || !beta)
    return CUBLAS_STATUS_INVALID_VALUE;
  if (m == 0 || n == 0) return CUBLAS_STATUS_SUCCESS;
  const auto if_used = [&](const T* factor, const T* matrix) {
    return state.pointer_mode == CUBLAS_POINTER_MODE_HOST && number(*factor) == Number<T>{}
               ? nullptr
               : matrix;
  };
  Geam<T> call{{}, {m, 128}, {n, 32}, {lda, ldb, ldc}, {op_a, op_b}};
  call.set_up(state, {if_used(alpha, a), if_used(beta, b), c}, alpha, beta);
  return status_of(launch(call, state.stream));
}

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define MEKONG_GEAM(S, T)                                                                          \
  MEKONG_DESCRIPTOR(cublas##S##geam, Geam<T>);                                                     \
  MEKONG_CUBLAS_FUNCTION(cublas##S##geam,                                                          \
                         (cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,   \
                          int m, int n, const T* alpha, const T* a, int lda, const T* beta,        \
                          const T* b, int ldb, T* c, int ldc),                                     \
                         geam, op_a, op_b, m, n, alpha, a, lda, beta, b, ldb, c, ldc)
// NOLINTEND(bugprone-macro-parentheses)

MEKONG_FOR_EACH_TYPE(MEKONG_GEAM)
