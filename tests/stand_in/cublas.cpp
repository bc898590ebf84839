// The functions of cuBLAS that have descriptors, as plain loops. See library.h.
#include "matrix.h"

#include <cublas_v2.h>

#include <array>
#include <functional>
#include <numeric>

struct cublasContext : stand_in::Binding {
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
};

namespace {

using namespace stand_in;
using numbers::Pointer;
using Handle = cublasHandle_t;
using Operation = cublasOperation_t;

constexpr cublasStatus_t success = CUBLAS_STATUS_SUCCESS;

Number scalar(Handle handle, Pointer given) {
  return scalar(*handle, given, handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE);
}

cublasStatus_t answer(Handle handle, Pointer result, Number value) {
  if (handle->pointer_mode == CUBLAS_POINTER_MODE_HOST)
    return numbers::store(result.type, result, value), success;
  Vector slot(*handle, result, 1, 1, false);
  slot[0] = value;
  return slot.store(), success;
}

/// y becomes `from_x` times x plus `from_y` times y.
cublasStatus_t combine(Handle handle, int n, Number from_x, Pointer x, int incx, Number from_y,
                       Pointer y, int incy) {
  Vector from(*handle, x, n, incx), to(*handle, y, n, incy, from_y != 0.0);
  for (int i = 0; i < n; ++i)
    to[i] = from_x == 1.0 && from_y == 0.0 ? from[i] : from_x * from[i] + from_y * to[i];
  return to.store(), success;
}

/// Multiplies each pair of elements by a 2 x 2 matrix, which is given by rows.
cublasStatus_t rotate(Handle handle, int n, Pointer x, int incx, Pointer y, int incy,
                      std::array<Number, 4> by) {
  Vector first(*handle, x, n, incx), second(*handle, y, n, incy);
  for (int i = 0; i < n; ++i)
    second[i] =
        by[3] * second[i] + by[2] * std::exchange(first[i], by[0] * first[i] + by[1] * second[i]);
  return first.store(), second.store(), success;
}

cublasStatus_t rotm(Handle handle, int n, Pointer x, int incx, Pointer y, int incy,
                    Pointer rotation) {
  const auto at = [&](int i) { return scalar(handle, rotation + i); };
  const double flag = at(0).real();
  if (flag == -2) return success;
  return rotate(handle, n, x, incx, y, incy,
                {flag == 0 ? 1 : at(1), flag == 1 ? 1 : at(3), flag == 1 ? -1 : at(2),
                 flag == 0 ? 1 : at(4)});
}

cublasStatus_t rotg(Handle handle, Pointer a, Pointer b, Pointer c, Pointer s) {
  const double x = scalar(handle, a).real(), y = scalar(handle, b).real();
  const bool is_flat = std::abs(x) > std::abs(y);
  const double length = std::copysign(std::hypot(x, y), is_flat ? x : y);
  answer(handle, a, length), answer(handle, b, is_flat ? y / length : length / x);
  return answer(handle, c, x / length), answer(handle, s, y / length);
}

Number dot(Handle handle, int n, Pointer x, int incx, Pointer y, int incy, bool conjugates) {
  Vector first(*handle, x, n, incx), second(*handle, y, n, incy);
  Number total = 0;
  for (int i = 0; i < n; ++i) total += (conjugates ? std::conj(first[i]) : first[i]) * second[i];
  return total;
}

std::vector<double> sizes(Handle handle, int n, Pointer x, int incx) {
  Vector values(*handle, x, n, incx);
  std::vector<double> all(n);
  for (int i = 0; i < n; ++i) all[i] = std::abs(values[i].real()) + std::abs(values[i].imag());
  return all;
}

/// Only the elements of C for which `is_wanted` holds change.
cublasStatus_t product(Handle handle, Operation op_a, Operation op_b, int m, int n, int k,
                       Pointer alpha, Pointer a, int lda, Pointer b, int ldb, Pointer beta,
                       Pointer c, int ldc, const std::function<bool(int, int)>& is_wanted = {}) {
  if (std::min({m, n, k}) < 0 || ldc < m || lda < (op_a == CUBLAS_OP_N ? m : k) ||
      ldb < (op_b == CUBLAS_OP_N ? k : n))
    return CUBLAS_STATUS_INVALID_VALUE;
  const Number first = scalar(handle, alpha), second = scalar(handle, beta);
  Matrix left(*handle, a, m, k, lda, op_a), right(*handle, b, k, n, ldb, op_b),
      result(*handle, c, m, n, ldc);
  for (int j = 0; j < n; ++j)
    for (int i = 0; i < m; ++i) {
      Number total = 0;
      for (int l = 0; l < k; ++l) total += left(i, l) * right(l, j);
      if (!is_wanted || is_wanted(i, j)) result(i, j) = first * total + times(second, result(i, j));
    }
  return result.store(), success;
}

cublasStatus_t products(Handle handle, Operation op_a, Operation op_b, int m, int n, int k,
                        Pointer alpha, Pointer a, int lda, long long stride_a, Pointer b, int ldb,
                        long long stride_b, Pointer beta, Pointer c, int ldc, long long stride_c,
                        int count) {
  for (long long i = 0; i < count; ++i)
    if (const cublasStatus_t status =
            product(handle, op_a, op_b, m, n, k, alpha, a + i * stride_a, lda, b + i * stride_b,
                    ldb, beta, c + i * stride_c, ldc))
      return status;
  return success;
}

cublasStatus_t gemv(Handle handle, Operation operation, int m, int n, Pointer alpha, Pointer a,
                    int lda, Pointer x, int incx, Pointer beta, Pointer y, int incy) {
  if (operation != CUBLAS_OP_N) std::swap(m, n);
  const Number first = scalar(handle, alpha), second = scalar(handle, beta);
  Matrix matrix(*handle, a, m, n, lda, operation);
  Vector from(*handle, x, n, incx), to(*handle, y, m, incy);
  for (int i = 0; i < m; ++i) {
    Number total = 0;
    for (int j = 0; j < n; ++j) total += matrix(i, j) * from[j];
    to[i] = first * total + times(second, to[i]);
  }
  return to.store(), success;
}

cublasStatus_t ger(Handle handle, int m, int n, Pointer alpha, Pointer x, int incx, Pointer y,
                   int incy, Pointer a, int lda) {
  if (m < 0 || n < 0 || !incx || !incy || lda < std::max(m, 1) || !alpha.address)
    return CUBLAS_STATUS_INVALID_VALUE;
  if (m == 0 || n == 0) return success;
  const Number factor = scalar(handle, alpha);
  Vector column(*handle, x, m, incx), row(*handle, y, n, incy);
  Matrix matrix(*handle, a, m, n, lda);
  for (int j = 0; j < n; ++j)
    for (int i = 0; i < m; ++i) matrix(i, j) += times(factor, column[i] * row[j]);
  return matrix.store(), success;
}

cublasStatus_t geam(Handle handle, Operation op_a, Operation op_b, int m, int n, Pointer alpha,
                    Pointer a, int lda, Pointer beta, Pointer b, int ldb, Pointer c, int ldc) {
  if ((a.address == c.address && op_a) || (b.address == c.address && op_b))
    return CUBLAS_STATUS_INVALID_VALUE;
  const Number first = scalar(handle, alpha), second = scalar(handle, beta);
  Matrix left(*handle, a, m, n, lda, op_a, first != 0.0),
      right(*handle, b, m, n, ldb, op_b, second != 0.0),
      result(*handle, c, m, n, ldc, Matrix::plain, false);
  for (int j = 0; j < n; ++j)
    for (int i = 0; i < m; ++i) result(i, j) = first * left(i, j) + second * right(i, j);
  return result.store(), success;
}

cublasStatus_t trsm(Handle handle, cublasSideMode_t side, cublasFillMode_t triangle,
                    Operation operation, cublasDiagType_t diagonal, int m, int n, Pointer alpha,
                    Pointer a, int lda, Pointer b, int ldb) {
  // A system on the right is the transpose of one on the left.
  const bool is_left = side == CUBLAS_SIDE_LEFT;
  if (!is_left) std::swap(m, n);
  Matrix matrix(*handle, a, m, m, lda, operation), sides(*handle, b, m, n, ldb, !is_left);
  const auto entry = [&](int i, int j) { return is_left ? matrix(i, j) : matrix(j, i); };
  const bool is_lower =
      (triangle == CUBLAS_FILL_MODE_LOWER) != ((operation != CUBLAS_OP_N) == is_left);
  const auto row = [&](int step) { return is_lower ? step : m - 1 - step; };
  const Number factor = scalar(handle, alpha);
  for (int j = 0; j < n; ++j)
    for (int step = 0; step < m; ++step) {
      Number rest = factor * sides(row(step), j);
      for (int known = 0; known < step; ++known)
        rest -= entry(row(step), row(known)) * sides(row(known), j);
      sides(row(step), j) =
          diagonal == CUBLAS_DIAG_UNIT ? rest : rest / entry(row(step), row(step));
    }
  return sides.store(), success;
}

} // namespace

cublasStatus_t cublasCreate(Handle* handle) { return *handle = new cublasContext, success; }
cublasStatus_t cublasDestroy(Handle handle) { return delete handle, success; }
cublasStatus_t cublasSetStream(Handle handle, cudaStream_t stream) {
  return handle->stream = stream, success;
}
cublasStatus_t cublasGetStream(Handle handle, cudaStream_t* stream) {
  return *stream = handle->stream, success;
}
cublasStatus_t cublasSetMathMode(Handle, cublasMath_t) { return success; }
cublasStatus_t cublasSetPointerMode(Handle handle, cublasPointerMode_t mode) {
  return handle->pointer_mode = mode, success;
}

/// This one has no descriptor. A library may call its own entry points.
cublasStatus_t cublasDcopy_64(Handle handle, int64_t n, const double* x, int64_t incx, double* y,
                              int64_t incy) {
  return cublasDcopy(handle, n, x, incx, y, incy);
}

#define SIZES Handle handle, Operation op_a, Operation op_b, int m, int n, int k

// NOLINTBEGIN(bugprone-macro-parentheses): T and R are types.
#define SCAL(name, T, R)                                                                           \
  cublasStatus_t name(Handle handle, int n, const R* alpha, T* x, int incx) {                      \
    return combine(handle, n, scalar(handle, alpha), x, incx, 0, x, incx);                         \
  }
#define DOT(name, T, conjugates)                                                                   \
  cublasStatus_t name(Handle handle, int n, const T* x, int incx, const T* y, int incy,            \
                      T* result) {                                                                 \
    return answer(handle, result, dot(handle, n, x, incx, y, incy, conjugates));                   \
  }
#define EXTREME(name, T, find)                                                                     \
  cublasStatus_t name(Handle handle, int n, const T* x, int incx, int* result) {                   \
    const std::vector<double> all = sizes(handle, n, x, incx);                                     \
    return answer(handle, result, find(all.begin(), all.end()) - all.begin() + 1);                 \
  }

// `S` is the letter of the type, `s` the same in lower case, and `Sr` those of real results.
#define FUNCTIONS(S, s, Sr, rot, T, R)                                                             \
  SCAL(cublas##S##scal_v2, T, T)                                                                   \
  EXTREME(cublasI##s##amax_v2, T, std::max_element)                                                \
  EXTREME(cublasI##s##amin_v2, T, std::min_element)                                                \
  cublasStatus_t cublas##S##copy_v2(Handle handle, int n, const T* x, int incx, T* y, int incy) {  \
    return combine(handle, n, 1, x, incx, 0, y, incy);                                             \
  }                                                                                                \
  cublasStatus_t cublas##S##axpy_v2(Handle handle, int n, const T* alpha, const T* x, int incx,    \
                                    T* y, int incy) {                                              \
    return combine(handle, n, scalar(handle, alpha), x, incx, 1, y, incy);                         \
  }                                                                                                \
  cublasStatus_t cublas##S##swap_v2(Handle handle, int n, T* x, int incx, T* y, int incy) {        \
    return rotate(handle, n, x, incx, y, incy, {0, 1, 1, 0});                                      \
  }                                                                                                \
  cublasStatus_t cublas##S##rot##_v2(Handle handle, int n, T* x, int incx, T* y, int incy,         \
                                     const R* cosine, const R* sine) {                             \
    const Number along = scalar(handle, cosine), across = scalar(handle, sine);                    \
    return rotate(handle, n, x, incx, y, incy, {along, across, -across, along});                   \
  }                                                                                                \
  cublasStatus_t cublas##Sr##nrm2_v2(Handle handle, int n, const T* x, int incx, R* result) {      \
    return answer(handle, result, std::sqrt(dot(handle, n, x, incx, x, incx, true)));              \
  }                                                                                                \
  cublasStatus_t cublas##Sr##asum_v2(Handle handle, int n, const T* x, int incx, R* result) {      \
    const std::vector<double> all = sizes(handle, n, x, incx);                                     \
    return answer(handle, result, std::reduce(all.begin(), all.end()));                            \
  }                                                                                                \
  cublasStatus_t cublas##S##gemv_v2(Handle handle, Operation trans, int m, int n, const T* alpha,  \
                                    const T* a, int lda, const T* x, int incx, const T* beta,      \
                                    T* y, int incy) {                                              \
    return gemv(handle, trans, m, n, alpha, a, lda, x, incx, beta, y, incy);                       \
  }                                                                                                \
  cublasStatus_t cublas##S##geam(Handle handle, Operation op_a, Operation op_b, int m, int n,      \
                                 const T* alpha, const T* a, int lda, const T* beta, const T* b,   \
                                 int ldb, T* c, int ldc) {                                         \
    return geam(handle, op_a, op_b, m, n, alpha, a, lda, beta, b, ldb, c, ldc);                    \
  }                                                                                                \
  cublasStatus_t cublas##S##gemm_v2(SIZES, const T* alpha, const T* a, int lda, const T* b,        \
                                    int ldb, const T* beta, T* c, int ldc) {                       \
    return product(handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);              \
  }                                                                                                \
  cublasStatus_t cublas##S##gemmStridedBatched(                                                    \
      SIZES, const T* alpha, const T* a, int lda, long long stride_a, const T* b, int ldb,         \
      long long stride_b, const T* beta, T* c, int ldc, long long stride_c, int count) {           \
    return products(handle, op_a, op_b, m, n, k, alpha, a, lda, stride_a, b, ldb, stride_b, beta,  \
                    c, ldc, stride_c, count);                                                      \
  }                                                                                                \
  cublasStatus_t cublas##S##gemmBatched(SIZES, const T* alpha, const T* const* a, int lda,         \
                                        const T* const* b, int ldb, const T* beta, T* const* c,    \
                                        int ldc, int count) {                                      \
    for (int i = 0; i < count; ++i)                                                                \
      product(handle, op_a, op_b, m, n, k, alpha, handle->fetch(a + i), lda, handle->fetch(b + i), \
              ldb, beta, handle->fetch(c + i), ldc);                                               \
    return success;                                                                                \
  }                                                                                                \
  cublasStatus_t cublas##S##syrk_v2(Handle handle, cublasFillMode_t uplo, Operation trans, int n,  \
                                    int k, const T* alpha, const T* a, int lda, const T* beta,     \
                                    T* c, int ldc) {                                               \
    return product(handle, trans, trans == CUBLAS_OP_N ? CUBLAS_OP_T : CUBLAS_OP_N, n, n, k,       \
                   alpha, a, lda, a, lda, beta, c, ldc, [=](int i, int j) {                        \
                     return uplo == CUBLAS_FILL_MODE_LOWER ? i >= j : i <= j;                      \
                   });                                                                             \
  }                                                                                                \
  cublasStatus_t cublas##S##trsm_v2(Handle handle, cublasSideMode_t side, cublasFillMode_t uplo,   \
                                    Operation trans, cublasDiagType_t diag, int m, int n,          \
                                    const T* alpha, const T* a, int lda, T* b, int ldb) {          \
    return trsm(handle, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb);                     \
  }

#define REAL_FUNCTIONS(S, T)                                                                       \
  cublasStatus_t cublas##S##ger_v2(Handle handle, int m, int n, const T* alpha, const T* x,        \
                                   int incx, const T* y, int incy, T* a, int lda) {                \
    return ger(handle, m, n, alpha, x, incx, y, incy, a, lda);                                     \
  }                                                                                                \
  DOT(cublas##S##dot_v2, T, false)                                                                 \
  cublasStatus_t cublas##S##rotg_v2(Handle handle, T* a, T* b, T* c, T* s) {                       \
    return rotg(handle, a, b, c, s);                                                               \
  }                                                                                                \
  cublasStatus_t cublas##S##rotm_v2(Handle handle, int n, T* x, int incx, T* y, int incy,          \
                                    const T* rotation) {                                           \
    return rotm(handle, n, x, incx, y, incy, rotation);                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

FUNCTIONS(S, s, S, rot, float, float)
FUNCTIONS(D, d, D, rot, double, double)
FUNCTIONS(C, c, Sc, srot, cuComplex, float)
FUNCTIONS(Z, z, Dz, drot, cuDoubleComplex, double)
REAL_FUNCTIONS(S, float)
REAL_FUNCTIONS(D, double)
SCAL(cublasCsscal, cuComplex, float)
SCAL(cublasZdscal, cuDoubleComplex, double)
DOT(cublasCdotu, cuComplex, false)
DOT(cublasCdotc, cuComplex, true)
DOT(cublasZdotu, cuDoubleComplex, false)
DOT(cublasZdotc, cuDoubleComplex, true)

cublasStatus_t cublasGemmStridedBatchedEx(SIZES, const void* alpha, const void* a,
                                          cudaDataType type_a, int lda, long long stride_a,
                                          const void* b, cudaDataType type_b, int ldb,
                                          long long stride_b, const void* beta, void* c,
                                          cudaDataType type_c, int ldc, long long stride_c,
                                          int count, cublasComputeType_t arithmetic,
                                          cublasGemmAlgo_t) {
  const cudaDataType scale =
      numbers::bytes_of(type_c) == 2 && arithmetic != CUBLAS_COMPUTE_16F ? CUDA_R_32F : type_c;
  return products(handle, op_a, op_b, m, n, k, {alpha, scale}, {a, type_a}, lda, stride_a,
                  {b, type_b}, ldb, stride_b, {beta, scale}, {c, type_c}, ldc, stride_c, count);
}

cublasStatus_t cublasGemmEx(SIZES, const void* alpha, const void* a, cudaDataType type_a, int lda,
                            const void* b, cudaDataType type_b, int ldb, const void* beta, void* c,
                            cudaDataType type_c, int ldc, cublasComputeType_t arithmetic,
                            cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b,
                                    type_b, ldb, 0, beta, c, type_c, ldc, 0, 1, arithmetic,
                                    algorithm);
}

cublasStatus_t cublasGemmBatchedEx(SIZES, const void* alpha, const void* const* a,
                                   cudaDataType type_a, int lda, const void* const* b,
                                   cudaDataType type_b, int ldb, const void* beta, void* const* c,
                                   cudaDataType type_c, int ldc, int count,
                                   cublasComputeType_t arithmetic, cublasGemmAlgo_t algorithm) {
  for (int i = 0; i < count; ++i)
    cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, handle->fetch(a + i), type_a, lda,
                 handle->fetch(b + i), type_b, ldb, beta, handle->fetch(c + i), type_c, ldc,
                 arithmetic, algorithm);
  return success;
}
