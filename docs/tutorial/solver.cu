// One implicit step of heat conduction in a square plate, by conjugate gradients. The matrix is a
// stencil kernel, the vectors are Thrust's, and their algebra is cuBLAS's.
// Usage: solver [SIDE [ITERATIONS]]
#include <cublas_v2.h>
#include <thrust/device_vector.h>
#include <thrust/tabulate.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>

using Vector = thrust::device_vector<double>;

/// y = (1 - Laplacian) x, with zeros around the plate.
__global__ void conduct(const double* x, double* y, int side) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (column >= side || row >= side) return;
  const long at = static_cast<long>(row) * side + column;
  y[at] = 5 * x[at] - (column > 0 ? x[at - 1] : 0) - (column + 1 < side ? x[at + 1] : 0) -
          (row > 0 ? x[at - side] : 0) - (row + 1 < side ? x[at + side] : 0);
}

struct HotStripes {
  __device__ double operator()(long at) const { return at % 7 == 0; }
};

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  std::fprintf(stderr, "cuBLAS has failed with status %d\n", status);
  std::exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
  const int side = argc > 1 ? std::atoi(argv[1]) : 512, iterations = argc > 2 ? std::atoi(argv[2]) : 12;
  const int n = side * side;
  Vector temperature(n), residual(n), direction(n), image(n);
  thrust::tabulate(residual.begin(), residual.end(), HotStripes());
  direction = residual;
  double *x = temperature.data().get(), *r = residual.data().get(), *p = direction.data().get(), *q = image.data().get();

  cublasHandle_t blas;
  check(cublasCreate(&blas));
  double squares = 0, heat = 0;
  check(cublasDdot(blas, n, r, 1, r, 1, &squares));
  for (int iteration = 0; iteration < iterations; ++iteration) {
    conduct<<<dim3((side + 31) / 32, (side + 7) / 8), dim3(32, 8)>>>(p, q, side);
    double curvature = 0, next_squares = 0;
    check(cublasDdot(blas, n, p, 1, q, 1, &curvature));
    const double step = squares / curvature, back = -step, one = 1;
    check(cublasDaxpy(blas, n, &step, p, 1, x, 1));
    check(cublasDaxpy(blas, n, &back, q, 1, r, 1));
    check(cublasDdot(blas, n, r, 1, r, 1, &next_squares));
    const double turn = next_squares / squares;
    check(cublasDscal(blas, n, &turn, p, 1));
    check(cublasDaxpy(blas, n, &one, r, 1, p, 1));
    squares = next_squares;
  }
  check(cublasDasum(blas, n, x, 1, &heat));
  std::printf("heat %.2f, residual %.2e\n", heat, std::sqrt(squares));
  check(cublasDestroy(blas));
}
