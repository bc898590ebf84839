// Factorises a symmetric, positive definite matrix as A = transpose(U) * U. Usage: cholesky [size]
// What a launch touches is a triangle that shrinks with k. Only row k has to reach other devices.
// expect: split
// traffic on 4 devices: uploaded=524288 extra=262144
#include "sample.h"

__global__ void finish_row(const double* a, double* u, int n, int k) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= k && column < n) u[k * n + column] = a[k * n + column] / sqrt(a[k * n + k]);
}

__global__ void update_rest(double* a, const double* u, int n, int k) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row > k && column >= row && column < n)
    a[row * n + column] -= u[k * n + row] * u[k * n + column];
}

int main(int argc, char** argv) {
  const int n = argument(argc, argv, 1, 256);
  const std::vector<float> random = random_floats(size_t(n) * n);
  std::vector<double> matrix(random.size());
  for (int row = 0; row < n; ++row)
    for (int column = row; column < n; ++column)
      matrix[row * n + column] = matrix[column * n + row] =
          random[row * n + column] + (row == column ? n : 0);

  double *a = upload(matrix), *u = allocate<double>(matrix.size());
  check(cudaMemset(u, 0, matrix.size() * sizeof(double)));
  const dim3 block(16, 16), grid(blocks_for(n, block.x), blocks_for(n, block.y));
  for (int k = 0; k < n; ++k) {
    finish_row<<<blocks_for(n, 64), 64>>>(a, u, n, k);
    update_rest<<<grid, block>>>(a, u, n, k);
  }
  const std::vector<double> factor = download(u, matrix.size());
  check(cudaFree(a));
  check(cudaFree(u));

  for (int row = 0; row < n; ++row)
    for (int column = row; column < n; ++column) {
      double product = 0;
      for (int k = 0; k < n; ++k) product += factor[k * n + row] * factor[k * n + column];
      expect_near(product, matrix[row * n + column], 1e-12 * n, row * n + column);
    }
  std::puts("PASS");
}
