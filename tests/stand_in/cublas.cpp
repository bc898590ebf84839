// The functions of cuBLAS that have descriptors, as plain loops. See library.h.
#include "library.h"

#include <cublas_v2.h>

#include <algorithm>
#include <cmath>

struct cublasContext : stand_in::Binding {
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
};

namespace {

constexpr cublasStatus_t success = CUBLAS_STATUS_SUCCESS;

/// A copy of a matrix on the device, as it is after `operation`.
template <class T>
class Matrix {
public:
  Matrix(cublasHandle_t handle, const T* device, int rows, int columns, int pitch,
         cublasOperation_t operation = CUBLAS_OP_N, bool is_read = true)
      : handle_(handle), device_(device), is_transposed_(operation != CUBLAS_OP_N),
        rows_(is_transposed_ ? columns : rows), columns_(is_transposed_ ? rows : columns),
        pitch_(pitch), values_(rows_ * columns_) {
    if (is_read) copy(false);
  }

  T& operator()(std::size_t row, std::size_t column) {
    return values_[is_transposed_ ? column + row * rows_ : row + column * rows_];
  }
  cublasStatus_t store() { return copy(true), success; }

private:
  void copy(bool uploads) {
    handle_->copy(device_, values_.data(), rows_ * sizeof(T), columns_, pitch_ * sizeof(T),
                  uploads);
  }

  cublasHandle_t handle_;
  const T* device_;
  bool is_transposed_;
  std::size_t rows_, columns_, pitch_;
  std::vector<T> values_;
};

template <class T>
struct Vector : Matrix<T> {
  Vector(cublasHandle_t handle, const T* device, int count, int step, bool is_read = true)
      : Matrix<T>(handle, device, 1, count, std::abs(step), CUBLAS_OP_N, is_read),
        last(step < 0 ? count - 1 : -1) {}
  T& operator[](int i) { return (*this)(0, last < 0 ? i : last - i); }

  int last;
};

template <class T>
T scalar(cublasHandle_t handle, const T* given) {
  return handle->pointer_mode == CUBLAS_POINTER_MODE_HOST ? *given : Vector(handle, given, 1, 1)[0];
}

template <class T>
cublasStatus_t answer(cublasHandle_t handle, T* result, double value) {
  if (handle->pointer_mode == CUBLAS_POINTER_MODE_HOST) return *result = value, success;
  Vector slot(handle, result, 1, 1, false);
  slot[0] = value;
  return slot.store();
}

template <class T, class Combine>
cublasStatus_t update(cublasHandle_t handle, int n, const T* x, int incx, T* y, int incy,
                      bool reads, Combine combine) {
  Vector from(handle, x, n, incx), to(handle, y, n, incy, reads);
  for (int i = 0; i < n; ++i) to[i] = combine(from[i], to[i]);
  return to.store();
}

template <class T>
cublasStatus_t swap(cublasHandle_t handle, int n, T* x, int incx, T* y, int incy) {
  Vector first(handle, x, n, incx), second(handle, y, n, incy);
  for (int i = 0; i < n; ++i) std::swap(first[i], second[i]);
  first.store();
  return second.store();
}

template <class T, class Term>
double sum(cublasHandle_t handle, int n, const T* x, int incx, const T* y, int incy, Term term) {
  Vector first(handle, x, n, incx), second(handle, y, n, incy);
  double total = 0;
  for (int i = 0; i < n; ++i) total += term(first[i], second[i]);
  return total;
}

/// Only the elements of C for which `is_wanted` holds change.
template <class T, class IsWanted>
cublasStatus_t product(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                       int n, int k, const T* alpha, const T* a, int lda, const T* b, int ldb,
                       const T* beta, T* c, int ldc, IsWanted is_wanted) {
  if (std::min({m, n, k}) < 0 || ldc < m || lda < (op_a == CUBLAS_OP_N ? m : k) ||
      ldb < (op_b == CUBLAS_OP_N ? k : n))
    return CUBLAS_STATUS_INVALID_VALUE;
  const T first = scalar(handle, alpha), second = scalar(handle, beta);
  Matrix left(handle, a, m, k, lda, op_a), right(handle, b, k, n, ldb, op_b),
      result(handle, c, m, n, ldc);
  for (int j = 0; j < n; ++j)
    for (int i = 0; i < m; ++i) {
      double total = 0;
      for (int l = 0; l < k; ++l) total += left(i, l) * right(l, j);
      if (is_wanted(i, j)) result(i, j) = first * total + (second == 0 ? 0 : second * result(i, j));
    }
  return result.store();
}

bool always(int, int) { return true; }

template <class T>
cublasStatus_t gemv(cublasHandle_t handle, cublasOperation_t operation, int m, int n,
                    const T* alpha, const T* a, int lda, const T* x, int incx, const T* beta, T* y,
                    int incy) {
  if (operation != CUBLAS_OP_N) std::swap(m, n);
  const T first = scalar(handle, alpha), second = scalar(handle, beta);
  Matrix matrix(handle, a, m, n, lda, operation);
  Vector from(handle, x, n, incx), to(handle, y, m, incy);
  for (int i = 0; i < m; ++i) {
    double total = 0;
    for (int j = 0; j < n; ++j) total += matrix(i, j) * from[j];
    to[i] = first * total + (second == 0 ? 0 : second * to[i]);
  }
  return to.store();
}

template <class T>
cublasStatus_t trsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t triangle,
                    cublasOperation_t operation, cublasDiagType_t diagonal, int m, int n,
                    const T* alpha, const T* a, int lda, T* b, int ldb) {
  // A system on the right is the transpose of one on the left.
  const bool is_left = side == CUBLAS_SIDE_LEFT, transposes = (operation != CUBLAS_OP_N) == is_left;
  if (!is_left) std::swap(m, n);
  Matrix matrix(handle, a, m, m, lda, transposes ? CUBLAS_OP_T : CUBLAS_OP_N);
  Matrix sides(handle, b, m, n, ldb, is_left ? CUBLAS_OP_N : CUBLAS_OP_T);
  const bool is_lower = (triangle == CUBLAS_FILL_MODE_LOWER) != transposes;
  const auto row = [&](int step) { return is_lower ? step : m - 1 - step; };
  const T factor = scalar(handle, alpha);
  for (int j = 0; j < n; ++j)
    for (int step = 0; step < m; ++step) {
      double rest = factor * sides(row(step), j);
      for (int known = 0; known < step; ++known)
        rest -= matrix(row(step), row(known)) * sides(row(known), j);
      sides(row(step), j) =
          diagonal == CUBLAS_DIAG_UNIT ? rest : rest / matrix(row(step), row(step));
    }
  return sides.store();
}

} // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) { return *handle = new cublasContext, success; }
cublasStatus_t cublasDestroy(cublasHandle_t handle) { return delete handle, success; }
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return handle->stream = stream, success;
}
cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t* stream) {
  return *stream = handle->stream, success;
}
cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) { return success; }
cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
  return handle->pointer_mode = mode, success;
}

/// This one has no descriptor. A library may call its own entry points.
cublasStatus_t cublasCcopy(cublasHandle_t handle, int n, const cuComplex* x, int incx, cuComplex* y,
                           int incy) {
  return cublasDcopy(handle, n, reinterpret_cast<const double*>(x), incx,
                     reinterpret_cast<double*>(y), incy);
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define FUNCTIONS(S, T)                                                                            \
  cublasStatus_t cublas##S##copy_v2(cublasHandle_t handle, int n, const T* x, int incx, T* y,      \
                                    int incy) {                                                    \
    return update(handle, n, x, incx, y, incy, false, [](T from, T) { return from; });             \
  }                                                                                                \
  cublasStatus_t cublas##S##axpy_v2(cublasHandle_t handle, int n, const T* alpha, const T* x,      \
                                    int incx, T* y, int incy) {                                    \
    return update(handle, n, x, incx, y, incy, true,                                               \
                  [factor = scalar(handle, alpha)](T from, T to) { return factor * from + to; });  \
  }                                                                                                \
  cublasStatus_t cublas##S##scal_v2(cublasHandle_t handle, int n, const T* alpha, T* x,            \
                                    int incx) {                                                    \
    return update(handle, n, x, incx, x, incx, false,                                              \
                  [factor = scalar(handle, alpha)](T from, T) { return factor * from; });          \
  }                                                                                                \
  cublasStatus_t cublas##S##swap_v2(cublasHandle_t handle, int n, T* x, int incx, T* y,            \
                                    int incy) {                                                    \
    return swap(handle, n, x, incx, y, incy);                                                      \
  }                                                                                                \
  cublasStatus_t cublas##S##dot_v2(cublasHandle_t handle, int n, const T* x, int incx, const T* y, \
                                   int incy, T* result) {                                          \
    return answer(handle, result,                                                                  \
                  sum(handle, n, x, incx, y, incy, [](T a, T b) { return a * b; }));               \
  }                                                                                                \
  cublasStatus_t cublas##S##nrm2_v2(cublasHandle_t handle, int n, const T* x, int incx,            \
                                    T* result) {                                                   \
    return answer(handle, result,                                                                  \
                  std::sqrt(sum(handle, n, x, incx, x, incx, [](T a, T b) { return a * b; })));    \
  }                                                                                                \
  cublasStatus_t cublas##S##asum_v2(cublasHandle_t handle, int n, const T* x, int incx,            \
                                    T* result) {                                                   \
    return answer(handle, result,                                                                  \
                  sum(handle, n, x, incx, x, incx, [](T a, T) { return std::abs(a); }));           \
  }                                                                                                \
  cublasStatus_t cublas##S##gemv_v2(cublasHandle_t handle, cublasOperation_t trans, int m, int n,  \
                                    const T* alpha, const T* a, int lda, const T* x, int incx,     \
                                    const T* beta, T* y, int incy) {                               \
    return gemv(handle, trans, m, n, alpha, a, lda, x, incx, beta, y, incy);                       \
  }                                                                                                \
  cublasStatus_t cublas##S##gemm_v2(                                                               \
      cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,  \
      const T* alpha, const T* a, int lda, const T* b, int ldb, const T* beta, T* c, int ldc) {    \
    return product(handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, always);      \
  }                                                                                                \
  cublasStatus_t cublas##S##gemmStridedBatched(                                                    \
      cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,  \
      const T* alpha, const T* a, int lda, long long stride_a, const T* b, int ldb,                \
      long long stride_b, const T* beta, T* c, int ldc, long long stride_c, int count) {           \
    for (int i = 0; i < count; ++i)                                                                \
      product(handle, op_a, op_b, m, n, k, alpha, a + i * stride_a, lda, b + i * stride_b, ldb,    \
              beta, c + i * stride_c, ldc, always);                                                \
    return success;                                                                                \
  }                                                                                                \
  cublasStatus_t cublas##S##syrk_v2(cublasHandle_t handle, cublasFillMode_t uplo,                  \
                                    cublasOperation_t trans, int n, int k, const T* alpha,         \
                                    const T* a, int lda, const T* beta, T* c, int ldc) {           \
    return product(handle, trans, trans == CUBLAS_OP_N ? CUBLAS_OP_T : CUBLAS_OP_N, n, n, k,       \
                   alpha, a, lda, a, lda, beta, c, ldc, [=](int i, int j) {                        \
                     return uplo == CUBLAS_FILL_MODE_LOWER ? i >= j : i <= j;                      \
                   });                                                                             \
  }                                                                                                \
  cublasStatus_t cublas##S##trsm_v2(cublasHandle_t handle, cublasSideMode_t side,                  \
                                    cublasFillMode_t uplo, cublasOperation_t trans,                \
                                    cublasDiagType_t diag, int m, int n, const T* alpha,           \
                                    const T* a, int lda, T* b, int ldb) {                          \
    return trsm(handle, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb);                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

FUNCTIONS(S, float)
FUNCTIONS(D, double)

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                            int m, int n, int k, const void* alpha, const void* a, cudaDataType,
                            int lda, const void* b, cudaDataType, int ldb, const void* beta,
                            void* c, cudaDataType type, int ldc, cublasComputeType_t,
                            cublasGemmAlgo_t) {
  const auto run = [&]<class T>(T) {
    return product(handle, op_a, op_b, m, n, k, static_cast<const T*>(alpha),
                   static_cast<const T*>(a), lda, static_cast<const T*>(b), ldb,
                   static_cast<const T*>(beta), static_cast<T*>(c), ldc, always);
  };
  return type == CUDA_R_64F ? run(0.0) : run(0.0F);
}
