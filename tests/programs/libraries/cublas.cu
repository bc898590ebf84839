// Each of cuBLAS's descriptors against plain loops, on seeded random shapes, steps and modes.
// flags: -lcublas -std=c++17
#include "arrays.h"

#include <cublas_v2.h>

#define CHECK_BLAS(call) CHECK((call) == CUBLAS_STATUS_SUCCESS)
#define BLAS(name, ...) CHECK_BLAS(pick<T>(cublasS##name, cublasD##name)(handle, __VA_ARGS__))

cublasHandle_t handle;
bool scalars_on_device;

template <class T, class Single, class Double>
auto pick(Single* single, Double* twice) {
  if constexpr (sizeof(T) == sizeof(float)) return single; else return twice;
}

cublasOperation_t any_operation() { return between(0, 1) ? CUBLAS_OP_T : CUBLAS_OP_N; }
int any_step() { return between(1, 2) * (between(0, 3) ? 1 : -1); }

template <class T>
struct Scalar : Array<T> {
  Scalar() : Array<T>(0) {}
  T value() const { return this->host[0]; }
  T* pointer() { return scalars_on_device ? this->device : this->host.data(); }
  void set(T to) { this->host[0] = to, this->upload(); }
  bool is(double wanted) {
    if (!scalars_on_device) this->upload();
    this->host[0] = wanted;
    return this->matches();
  }
};

template <class T>
struct Vector : Array<T> {
  int size, step;
  Vector(int n, int apart) : Array<T>(n * std::abs(apart)), size(n), step(apart) {}
  T& operator[](int i) { return this->host[(step < 0 ? i - size + 1 : i) * step]; }
};

template <class T>
struct Matrix : Array<T> {
  cublasOperation_t operation;
  int pitch, stride;
  Matrix(int rows, int columns, cublasOperation_t op = CUBLAS_OP_N, int batch = 1)
      : Array<T>((rows + 3) * (columns + 3) * batch), operation(op),
        pitch((op ? columns : rows) + between(1, 2)), stride((rows + 3) * (columns + 3)) {}
  T& operator()(int i, int j, int which = 0) {
    return this->host[which * stride + (operation ? j + i * pitch : i + j * pitch)];
  }
};

template <class T>
void vectors() {
  const int n = between(1, 6000);
  Vector<T> x(n, any_step()), y(n, any_step()), z(n, between(1, 2));
  Scalar<T> alpha, result;
  BLAS(axpy, n, alpha.pointer(), x.device, x.step, y.device, y.step);
  for (int i = 0; i < n; ++i) y[i] += alpha.value() * x[i];
  BLAS(axpy, n, alpha.pointer(), x.device, x.step, x.device, x.step);
  for (int i = 0; i < n; ++i) x[i] += alpha.value() * x[i];
  BLAS(swap, n, x.device, x.step, z.device, z.step);
  for (int i = 0; i < n; ++i) std::swap(x[i], z[i]);
  BLAS(scal, n, alpha.pointer(), z.device, z.step);
  for (int i = 0; i < n; ++i) z[i] *= alpha.value();

  double dot = 0, squares = 0, magnitudes = 0;
  for (int i = 0; i < n; ++i) dot += x[i] * y[i], squares += z[i] * z[i], magnitudes += std::fabs(z[i]);
  BLAS(dot, n, x.device, x.step, y.device, y.step, result.pointer());
  CHECK(result.is(dot));
  BLAS(nrm2, n, z.device, z.step, result.pointer());
  CHECK(result.is(std::sqrt(squares)));
  BLAS(asum, n, z.device, z.step, result.pointer());
  CHECK(result.is(magnitudes));

  BLAS(copy, n, y.device, y.step, x.device, x.step);
  for (int i = 0; i < n; ++i) x[i] = y[i];
  CHECK(x.matches() && y.matches() && z.matches());
}

template <class T>
void products(int round) {
  const int batch = round % 3 == 0 ? between(2, 9) : 1;
  const int m = between(1, batch > 1 ? 20 : 400), n = between(1, batch > 1 ? 20 : 140), k = between(0, 9);
  Matrix<T> a(m, k, any_operation(), batch), b(k, n, any_operation(), batch), c(m, n, CUBLAS_OP_N, batch);
  Scalar<T> alpha, beta;
  if (round % 2) {
    beta.set(0);
    c(m - 1, n - 1) = NAN, c.upload();
  }
  const cudaDataType type = sizeof(T) == sizeof(float) ? CUDA_R_32F : CUDA_R_64F;
  if (batch > 1)
    BLAS(gemmStridedBatched, a.operation, b.operation, m, n, k, alpha.pointer(), a.device, a.pitch, a.stride,
         b.device, b.pitch, b.stride, beta.pointer(), c.device, c.pitch, c.stride, batch);
  else if (round % 3 == 1)
    BLAS(gemm, a.operation, b.operation, m, n, k, alpha.pointer(), a.device, a.pitch, b.device, b.pitch,
         beta.pointer(), c.device, c.pitch);
  else
    CHECK_BLAS(cublasGemmEx(handle, a.operation, b.operation, m, n, k, alpha.pointer(), a.device, type, a.pitch,
                            b.device, type, b.pitch, beta.pointer(), c.device, type, c.pitch,
                            type == CUDA_R_32F ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT));
  for (int which = 0; which < batch; ++which)
    for (int i = 0; i < m; ++i)
      for (int j = 0; j < n; ++j) {
        T sum = 0;
        for (int l = 0; l < k; ++l) sum += a(i, l, which) * b(l, j, which);
        c(i, j, which) = alpha.value() * sum + (beta.value() ? beta.value() * c(i, j, which) : 0);
      }
  CHECK(c.matches());
}

template <class T>
void matrix_times_vector() {
  const int m = between(1, 200), n = between(1, 40);
  Matrix<T> a(m, n, any_operation());
  Vector<T> x(n, any_step()), y(m, any_step());
  Scalar<T> alpha, beta;
  BLAS(gemv, a.operation, a.operation ? n : m, a.operation ? m : n, alpha.pointer(), a.device, a.pitch, x.device,
       x.step, beta.pointer(), y.device, y.step);
  for (int i = 0; i < m; ++i) {
    y[i] *= beta.value();
    for (int j = 0; j < n; ++j) y[i] += alpha.value() * a(i, j) * x[j];
  }
  CHECK(y.matches());
}

template <class T>
void triangles() {
  const int n = between(1, 140), k = between(1, 6);
  const bool is_lower = between(0, 1), is_left = between(0, 1), is_unit = between(0, 1);
  const cublasFillMode_t part = is_lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
  Matrix<T> a(n, k, any_operation()), c(n, n);
  Scalar<T> alpha, beta;
  BLAS(syrk, part, a.operation, n, k, alpha.pointer(), a.device, a.pitch, beta.pointer(), c.device, c.pitch);
  for (int i = 0; i < n; ++i)
    for (int j = is_lower ? 0 : i; j < (is_lower ? i + 1 : n); ++j) {
      c(i, j) *= beta.value();
      for (int l = 0; l < k; ++l) c(i, j) += alpha.value() * a(i, l) * a(j, l);
    }
  CHECK(c.matches());

  // The right-hand sides are made from a known solution.
  const int rows = is_left ? k : n, columns = is_left ? n : k;
  Matrix<T> system(k, k, any_operation()), b(rows, columns), solution(rows, columns);
  for (int i = 0; i < k; ++i) system(i, i) = 2;
  const auto entry = [&](int i, int j) {
    return i == j ? (is_unit ? 1 : 2) : (i > j) == (is_lower != system.operation) ? system(i, j) : T(0);
  };
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < columns; ++j) {
      b(i, j) = 0;
      for (int l = 0; l < k; ++l) b(i, j) += is_left ? entry(i, l) * solution(l, j) : solution(i, l) * entry(l, j);
    }
  system.upload(), b.upload();
  BLAS(trsm, is_left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT, part, system.operation,
       is_unit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, rows, columns, alpha.pointer(), system.device,
       system.pitch, b.device, b.pitch);
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < columns; ++j) b(i, j) = alpha.value() * solution(i, j);
  CHECK(b.matches());
}

void bad_arguments_change_nothing() {
  Matrix<float> a(8, 8);
  Scalar<float> alpha;
  const auto multiply = [&](cublasHandle_t with, int m, int pitch) {
    return cublasSgemm(with, CUBLAS_OP_N, CUBLAS_OP_N, m, 8, 8, alpha.pointer(), a.device, pitch, a.device, 8,
                       alpha.pointer(), a.device, 8);
  };
  CHECK(multiply(handle, 8, 7) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(multiply(handle, -1, 8) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(multiply(nullptr, 8, 8) == CUBLAS_STATUS_NOT_INITIALIZED);
  CHECK(a.matches(0));
}

void captured(cudaStream_t stream) {
  const int n = 5000;
  Vector<float> x(n, 1), y(n, 1);
  Scalar<float> alpha;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK_BLAS(cublasSaxpy(handle, n, alpha.pointer(), x.device, 1, y.device, 1));
  CHECK_CUDA(cudaStreamEndCapture(stream, &graph));
  CHECK_CUDA(cudaGraphInstantiate(&executable, graph, 0));
  for (int launch = 0; launch < 2; ++launch) CHECK_CUDA(cudaGraphLaunch(executable, stream));
  for (int i = 0; i < n; ++i) y[i] += 2 * alpha.value() * x[i];
  CHECK(y.matches());
}

int main() {
  cudaStream_t stream;
  CHECK_CUDA(cudaStreamCreate(&stream));
  CHECK_BLAS(cublasCreate(&handle));
  CHECK_BLAS(cublasSetStream(handle, stream));
  for (int round = 0; round < 12; ++round) {
    scalars_on_device = round / 6;
    CHECK_BLAS(cublasSetPointerMode(handle, scalars_on_device ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST));
    if (round % 3 == 0) round % 2 ? vectors<float>() : vectors<double>();
    products<float>(round), products<double>(round);
    matrix_times_vector<float>(), matrix_times_vector<double>();
    triangles<float>(), triangles<double>();
  }
  bad_arguments_change_nothing();
  captured(stream);
  CHECK_BLAS(cublasDestroy(handle));
  puts("PASS");
}
