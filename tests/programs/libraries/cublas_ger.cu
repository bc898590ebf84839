// The rank-1 update against plain loops, with steps of either sign, in both pointer modes.
// flags: -lcublas -std=c++17 -O1
// expect: split
#include "blas.h"

cublasStatus_t ger(int m, int n, Pointer alpha, Pointer x, int incx, Pointer y, int incy, Pointer a, int lda) {
  return a.type == CUDA_R_32F ? cublasSger(handle, m, n, alpha, x, incx, y, incy, a, lda)
                              : cublasDger(handle, m, n, alpha, x, incx, y, incy, a, lda);
}

void updates(cudaDataType type, int m, int n, int incx, int incy) {
  Vector x(type, m, incx), y(type, n, incy);
  Matrix a(type, m, n);
  Scalar alpha(type);
  // The second call shares the plan of the first, but must use its own factor.
  for (const double factor : {1.5, -0.25}) {
    alpha.set(factor);
    CHECK_BLAS(ger(m, n, alpha.pointer(), x.device, x.step, y.device, y.step, a.device, a.pitch));
    for (int j = 0; j < n; ++j)
      for (int i = 0; i < m; ++i) a(i, j) += factor * x[i] * y[j];
  }
  CHECK(a.matches() && x.matches() && y.matches());
}

/// As in a step of elimination, the vectors are the first column and row of the same allocation.
void eliminates(cudaDataType type) {
  const int n = 200;
  Matrix a(type, n, n);
  Scalar alpha(type);
  alpha.set(-1);
  CHECK_BLAS(ger(n - 1, n - 1, alpha.pointer(), a.device + 1, 1, a.device + a.pitch, a.pitch, a.device + (a.pitch + 1), a.pitch));
  for (int j = 1; j < n; ++j)
    for (int i = 1; i < n; ++i) a(i, j) -= a(i, 0) * a(0, j);
  CHECK(a.matches());
}

void changes_nothing(cudaDataType type) {
  const int m = 30, n = 20;
  Vector x(type, m), y(type, n);
  Matrix a(type, m, n);
  Scalar alpha(type);
  alpha.set(1);
  const auto status = [&](int rows, int columns, int incx, int incy, int lda) {
    return ger(rows, columns, alpha.pointer(), x.device, incx, y.device, incy, a.device, lda);
  };
  CHECK(status(-1, n, 1, 1, a.pitch) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(status(m, -1, 1, 1, a.pitch) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(status(m, n, 0, 1, a.pitch) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(status(m, n, 1, 0, a.pitch) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(status(m, n, 1, 1, m - 1) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(status(0, n, 1, 1, 0) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(ger(m, n, {nullptr, type}, x.device, 1, y.device, 1, a.device, a.pitch) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK_BLAS(status(0, n, 1, 1, 1));
  CHECK_BLAS(status(m, 0, 1, 1, m));

  // A factor of zero ignores even a NaN.
  alpha.set(0);
  x[0] = NAN, x.upload();
  CHECK_BLAS(status(m, n, 1, 1, a.pitch));
  CHECK(a.matches());
}

int main() {
  for_each_type_and_mode([](cudaDataType type) {
    if (numbers::is_complex(type)) return;
    // A tall matrix can only be cut into rows, and a wide one only into columns.
    for (const int step : {1, -1, 3, -2}) {
      updates(type, between(2100, 2500), between(1, 8), step, any_step());
      updates(type, between(1, 30), between(520, 700), any_step(), step);
    }
    updates(type, between(260, 300), between(130, 200), -2, -3);
    updates(type, 1, 1, any_step(), any_step());
    eliminates(type);
    changes_nothing(type);
  });
  puts("PASS");
}
