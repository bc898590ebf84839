// Solves a banded system in CSR form by conjugate gradients.
// Usage: conjugate_gradient [rows [iterations]]
// Each device keeps its own rows of the matrix. An iteration moves only the ends of one vector
// between neighbours, and the sums.
// expect: split
#include "sample.h"

#include <algorithm>
#include <utility>

constexpr int block_size = 256;
constexpr int half_band = 16;

struct Matrix {
  int rows;
  const int *row_start, *column;
  const double* value;
};

/// Adds every thread's term to `*total`.
__device__ void add_up(double term, double* total) {
  __shared__ double terms[block_size];
  terms[threadIdx.x] = term;
  for (int half = block_size / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) terms[threadIdx.x] += terms[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(total, terms[0]);
}

/// With x = 0, the residual is the right-hand side and the first direction.
__global__ void start(int rows, const double* r, double* p, double* r_dot_r) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  double residual = 0;
  if (row < rows) p[row] = residual = r[row];
  add_up(residual * residual, r_dot_r);
}

__global__ void multiply(Matrix a, const double* p, double* q, double* p_dot_q) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  double term = 0;
  if (row < a.rows) {
    double sum = 0;
    for (int k = a.row_start[row]; k < a.row_start[row + 1]; ++k)
      sum += a.value[k] * p[a.column[k]];
    q[row] = sum;
    term = p[row] * sum;
  }
  add_up(term, p_dot_q);
}

__device__ double ratio(double above, double below) { return below > 0 ? above / below : 0; }

__global__ void advance(int rows, const double* r_dot_r, const double* p_dot_q, const double* p,
                        const double* q, double* x, double* r, double* next_r_dot_r) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  double residual = 0;
  if (row < rows) {
    const double step = ratio(*r_dot_r, *p_dot_q);
    x[row] += step * p[row];
    residual = r[row] -= step * q[row];
  }
  add_up(residual * residual, next_r_dot_r);
}

__global__ void turn(int rows, const double* r_dot_r, const double* next_r_dot_r, const double* r,
                     double* p) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < rows) p[row] = r[row] + ratio(*next_r_dot_r, *r_dot_r) * p[row];
}

int main(int argc, char** argv) {
  const int rows = argument(argc, argv, 1, 30000), iterations = argument(argc, argv, 2, 30);

  // Symmetric and diagonally dominant, with a right-hand side made from a known solution.
  const std::vector<float> solution = random_floats(rows);
  std::vector<int> row_start{0}, column;
  std::vector<double> value, right_side(rows);
  for (int row = 0; row < rows; ++row) {
    for (int c = std::max(0, row - half_band); c <= std::min(rows - 1, row + half_band); ++c) {
      column.push_back(c);
      value.push_back(c == row ? 10.0 + row % 3 : -1.0 / std::abs(c - row));
      right_side[row] += value.back() * solution[c];
    }
    row_start.push_back(int(column.size()));
  }

  const Matrix a{rows, upload(row_start), upload(column), upload(value)};
  double *r = upload(right_side), *x = allocate<double>(rows);
  double *p = allocate<double>(rows), *q = allocate<double>(rows);
  double *r_dot_r = allocate<double>(1), *next_r_dot_r = allocate<double>(1);
  double* p_dot_q = allocate<double>(1);
  check(cudaMemset(x, 0, rows * sizeof(double)));
  check(cudaMemset(r_dot_r, 0, sizeof(double)));

  const unsigned blocks = blocks_for(rows, block_size);
  start<<<blocks, block_size>>>(rows, r, p, r_dot_r);
  for (int iteration = 0; iteration < iterations; ++iteration) {
    check(cudaMemset(p_dot_q, 0, sizeof(double)));
    check(cudaMemset(next_r_dot_r, 0, sizeof(double)));
    multiply<<<blocks, block_size>>>(a, p, q, p_dot_q);
    advance<<<blocks, block_size>>>(rows, r_dot_r, p_dot_q, p, q, x, r, next_r_dot_r);
    turn<<<blocks, block_size>>>(rows, r_dot_r, next_r_dot_r, r, p);
    std::swap(r_dot_r, next_r_dot_r);
  }

  // The eigenvalues lie between 3 and 19, so each iteration at least halves the bound on the error.
  const double tolerance = 1e-10 + 5 * std::sqrt(rows) * std::pow(0.5, iterations);
  const std::vector<double> found = download(x, rows);
  for (int row = 0; row < rows; ++row) expect_near(found[row], solution[row], tolerance, row);
  std::puts("PASS");
}
