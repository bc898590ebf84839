// Solves (I - k Laplacian) u = b, an implicit heat step on an insulated plate, with a fixed number
// of conjugate-gradient iterations. The host adds up the blocks' partial dot products twice in
// each. Arguments: the side and the iterations.
//
// simulated with: 8000 30
// timed with: 2000 50
#include "window.h"

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int tile_x = 128, tile_y = 32;
constexpr double k = 0.5;

// The plate has n x n cells inside a frame of ghost cells.
__host__ __device__ inline size_t at(int x, int y, int n) { return size_t(y) * (n + 2) + x; }
__host__ __device__ inline double source(int x, int y) { return 1 + (x * 7 + y * 13) % 10; }

__device__ void store_block_sum(double mine, double* partial) {
  __shared__ double s[tile_x];
  s[threadIdx.x] = mine;
  for (int half = tile_x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) s[threadIdx.x] += s[threadIdx.x + half];
  }
  if (threadIdx.x == 0) partial[blockIdx.y * gridDim.x + blockIdx.x] = s[0];
}

// Visits the cells of this thread's column in its block's tile.
template <class Visit>
__device__ void for_my_cells(int n, Visit visit) {
  const int x = 1 + blockIdx.x * tile_x + threadIdx.x;
  for (int row = 0; row < tile_y; row++) {
    const int y = 1 + blockIdx.y * tile_y + row;
    if (x <= n && y <= n) visit(x, y, at(x, y, n));
  }
}

__global__ void start(double* u, double* r, double* p, double* partial, int n) {
  double sum = 0;
  for_my_cells(n, [&](int x, int y, size_t i) {
    const double b = source(x, y);
    u[i] = 0;
    r[i] = p[i] = b;
    sum += b * b;
  });
  store_block_sum(sum, partial);
}

__global__ void mirror_sides(double* p, int n) {
  const int y = 1 + blockIdx.x * blockDim.x + threadIdx.x;
  if (y > n) return;
  p[at(0, y, n)] = p[at(1, y, n)];
  p[at(n + 1, y, n)] = p[at(n, y, n)];
}

__global__ void mirror_ends(double* p, int n) {
  const int x = 1 + blockIdx.x * blockDim.x + threadIdx.x;
  if (x > n) return;
  p[at(x, 0, n)] = p[at(x, 1, n)];
  p[at(x, n + 1, n)] = p[at(x, n, n)];
}

__global__ void apply_operator(const double* p, double* w, double* partial, int n) {
  double sum = 0;
  for_my_cells(n, [&](int x, int y, size_t i) {
    const double product =
        (1 + 4 * k) * p[i] - k * (p[i - 1] + p[i + 1] + p[at(x, y - 1, n)] + p[at(x, y + 1, n)]);
    w[i] = product;
    sum += p[i] * product;
  });
  store_block_sum(sum, partial);
}

__global__ void advance(double* u, double* r, const double* p, const double* w, double alpha,
                        double* partial, int n) {
  double sum = 0;
  for_my_cells(n, [&](int, int, size_t i) {
    u[i] += alpha * p[i];
    const double left = r[i] -= alpha * w[i];
    sum += left * left;
  });
  store_block_sum(sum, partial);
}

__global__ void new_direction(double* p, const double* r, double beta, int n) {
  for_my_cells(n, [&](int, int, size_t i) { p[i] = r[i] + beta * p[i]; });
}

int main(int argc, char** argv) {
  const int n = argc > 1 ? atoi(argv[1]) : 400, iterations = argc > 2 ? atoi(argv[2]) : 22,
            warm_up = 2;
  const dim3 grid((n + tile_x - 1) / tile_x, (n + tile_y - 1) / tile_y);
  const size_t cells = size_t(n + 2) * (n + 2);
  double *u, *r, *p, *w, *partial;
  for (double** field : {&u, &r, &p, &w}) check(cudaMalloc(field, cells * sizeof(double)));
  check(cudaMalloc(&partial, grid.x * grid.y * sizeof(double)));
  auto total = [&] {
    double sum = 0;
    for (double v : download(partial, grid.x * grid.y)) sum += v;
    return sum;
  };

  start<<<grid, tile_x>>>(u, r, p, partial, n);
  double rr = total();
  for (int it = 0; it < warm_up + iterations; it++) {
    if (it == warm_up) open_window();
    mirror_sides<<<(n + 127) / 128, 128>>>(p, n);
    mirror_ends<<<(n + 127) / 128, 128>>>(p, n);
    apply_operator<<<grid, tile_x>>>(p, w, partial, n);
    const double alpha = rr / total();
    advance<<<grid, tile_x>>>(u, r, p, w, alpha, partial, n);
    const double rr_next = total();
    new_direction<<<grid, tile_x>>>(p, r, rr_next / rr, n);
    rr = rr_next;
  }
  close_window();

  int wrong = 0;
  if (argc == 1) {
    const std::vector<double> got = download(u, cells);
    for (int y = 1; y <= n; y++)
      for (int x = 1; x <= n; x++) {
        const double around = got[at(x - (x > 1), y, n)] + got[at(x + (x < n), y, n)] +
                              got[at(x, y - (y > 1), n)] + got[at(x, y + (y < n), n)];
        wrong += !(std::fabs((1 + 4 * k) * got[at(x, y, n)] - k * around - source(x, y)) < 1e-7);
      }
  }
  const bool good = wrong == 0;
  puts(good ? "PASS" : "FAIL");
  return good ? 0 : 1;
}
