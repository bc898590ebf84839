// Integrates a chain of oscillators that also feel their common mean, with a four-stage Runge-Kutta
// scheme of ten small kernels a stage. Arguments: the oscillators and the steps.
//
// simulated with: 100000 100
// timed with: 100000 400
#include "window.h"

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int threads = 256;
constexpr double dt = 0.05, stiffness = 0.8, coupling = 0.3, friction = 0.02;

__host__ __device__ inline double first_position(int i) { return 0.2 + i * 37 % 101 / 101.0; }
__host__ __device__ inline double well(double x) { return x - x * x * x; }

__host__ __device__ inline double stretch(const double* x, int i, int n) {
  return x[i > 0 ? i - 1 : i] - 2 * x[i] + x[i < n - 1 ? i + 1 : i];
}

__device__ inline int my_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ double block_sum(double mine) {
  __shared__ double s[threads];
  s[threadIdx.x] = mine;
  for (int half = threads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) s[threadIdx.x] += s[threadIdx.x + half];
  }
  __syncthreads();
  return s[0];
}

__global__ void start(double* x, double* v, double* dx, double* dv, int n) {
  const int i = my_index();
  if (i < n) x[i] = first_position(i), v[i] = dx[i] = dv[i] = 0;
}

__global__ void partial_sums(const double* x, double* partial, int n) {
  const double sum = block_sum(my_index() < n ? x[my_index()] : 0);
  if (threadIdx.x == 0) partial[blockIdx.x] = sum;
}

__global__ void finish_mean(const double* partial, int count, double* mean, int n) {
  double sum = 0;
  for (int b = threadIdx.x; b < count; b += threads) sum += partial[b];
  sum = block_sum(sum);
  if (threadIdx.x == 0) *mean = sum / n;
}

__global__ void well_force(double* force, const double* x, int n) {
  if (const int i = my_index(); i < n) force[i] = well(x[i]);
}

__global__ void spring_force(double* force, const double* x, int n) {
  if (const int i = my_index(); i < n) force[i] += stiffness * stretch(x, i, n);
}

__global__ void mean_force(double* force, const double* x, const double* mean, int n) {
  if (const int i = my_index(); i < n) force[i] += coupling * (*mean - x[i]);
}

// y = a y + b x
__global__ void blend(double* y, double a, double b, const double* x, int n) {
  if (const int i = my_index(); i < n) y[i] = a * y[i] + b * x[i];
}

// The scheme keeps one increment for each variable: d = keep d + dt f, then y += weight d.
constexpr double keep[4] = {0, -0.5, -1, -2}, weight[4] = {0.25, 0.5, 0.75, 0.5};

static std::vector<double> on_host(int n, int steps) {
  std::vector<double> x(n), v(n), dx(n), dv(n);
  for (int i = 0; i < n; i++) x[i] = first_position(i);
  for (int stage = 0; stage < 4 * steps; stage++) {
    double mean = 0;
    for (double position : x) mean += position / n;
    for (int i = 0; i < n; i++) {
      const double force = well(x[i]) + stiffness * stretch(x.data(), i, n) +
                           coupling * (mean - x[i]) - friction * v[i];
      dx[i] = keep[stage % 4] * dx[i] + dt * v[i];
      dv[i] = keep[stage % 4] * dv[i] + dt * force;
    }
    for (int i = 0; i < n; i++)
      x[i] += weight[stage % 4] * dx[i], v[i] += weight[stage % 4] * dv[i];
  }
  return x;
}

int main(int argc, char** argv) {
  const int n = argc > 1 ? atoi(argv[1]) : 20000, steps = argc > 2 ? atoi(argv[2]) : 6, warm_up = 2;
  const int blocks = (n + threads - 1) / threads;
  double *x, *v, *dx, *dv, *force, *partial, *mean;
  for (double** array : {&x, &v, &dx, &dv, &force}) check(cudaMalloc(array, n * sizeof(double)));
  check(cudaMalloc(&partial, blocks * sizeof(double)));
  check(cudaMalloc(&mean, sizeof(double)));
  start<<<blocks, threads>>>(x, v, dx, dv, n);
  for (int s = 0; s < warm_up + steps; s++) {
    if (s == warm_up) open_window();
    for (int stage = 0; stage < 4; stage++) {
      partial_sums<<<blocks, threads>>>(x, partial, n);
      finish_mean<<<1, threads>>>(partial, blocks, mean, n);
      well_force<<<blocks, threads>>>(force, x, n);
      spring_force<<<blocks, threads>>>(force, x, n);
      mean_force<<<blocks, threads>>>(force, x, mean, n);
      blend<<<blocks, threads>>>(force, 1, -friction, v, n);
      blend<<<blocks, threads>>>(dx, keep[stage], dt, v, n);
      blend<<<blocks, threads>>>(dv, keep[stage], dt, force, n);
      blend<<<blocks, threads>>>(x, 1, weight[stage], dx, n);
      blend<<<blocks, threads>>>(v, 1, weight[stage], dv, n);
    }
  }
  close_window();

  int wrong = 0;
  if (argc == 1) {
    const std::vector<double> got = download(x, n), want = on_host(n, warm_up + steps);
    for (int i = 0; i < n; i++) wrong += !(std::fabs(got[i] - want[i]) < 1e-10);
  }
  const bool good = wrong == 0;
  puts(good ? "PASS" : "FAIL");
  return good ? 0 : 1;
}
