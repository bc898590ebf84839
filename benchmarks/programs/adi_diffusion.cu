// Diffuses heat in a cube by the Douglas ADI scheme: an explicit increment, then tridiagonal solves
// along every line in x, y and z. Arguments: the side and the steps.
//
// simulated with: 512 10
// timed with: 160 30
#include "window.h"

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr double r = 0.8; // diffusivity x time step / spacing^2

__host__ __device__ inline size_t at(int x, int y, int z, int n) {
  return (size_t(z) * n + y) * n + x;
}
__host__ __device__ inline double first_heat(int x, int y, int z) {
  return (x * 3 + y * 5 + z * 11) % 17;
}

// The walls are held at zero.
__host__ __device__ inline double laplacian(const double* u, int x, int y, int z, int n) {
  double sum = -6 * u[at(x, y, z, n)];
  if (x > 0) sum += u[at(x - 1, y, z, n)];
  if (y > 0) sum += u[at(x, y - 1, z, n)];
  if (z > 0) sum += u[at(x, y, z - 1, n)];
  if (x < n - 1) sum += u[at(x + 1, y, z, n)];
  if (y < n - 1) sum += u[at(x, y + 1, z, n)];
  if (z < n - 1) sum += u[at(x, y, z + 1, n)];
  return sum;
}

// The reciprocal pivots of the matrix with 1 + r on its diagonal and -r / 2 beside it.
__host__ __device__ inline void factorise(double* pivot, int n) {
  double last = 0;
  for (int i = 0; i < n; i++) pivot[i] = last = 1 / (1 + r - r * r / 4 * last);
}

// Thomas's algorithm, in place.
__host__ __device__ inline void solve_line(double* line, size_t stride, const double* pivot,
                                           int n) {
  double carried = 0;
  for (int i = 0; i < n; i++)
    line[i * stride] = carried = (line[i * stride] + r / 2 * carried) * pivot[i];
  for (int i = n - 2; i >= 0; i--)
    line[i * stride] = carried = line[i * stride] + r / 2 * pivot[i] * carried;
}

__global__ void set_pivots(double* pivot, int n) { factorise(pivot, n); }

__global__ void set_heat(double* u, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y,
            z = blockIdx.z;
  if (x < n && y < n) u[at(x, y, z, n)] = first_heat(x, y, z);
}

__global__ void explicit_part(const double* u, double* change, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y,
            z = blockIdx.z;
  if (x < n && y < n) change[at(x, y, z, n)] = r * laplacian(u, x, y, z, n);
}

__global__ void sweep_x(double* change, const double* pivot, int n) {
  const int y = blockIdx.x * blockDim.x + threadIdx.x, z = blockIdx.y * blockDim.y + threadIdx.y;
  if (y < n && z < n) solve_line(change + at(0, y, z, n), 1, pivot, n);
}

__global__ void sweep_y(double* change, const double* pivot, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, z = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < n && z < n) solve_line(change + at(x, 0, z, n), n, pivot, n);
}

__global__ void sweep_z(double* change, const double* pivot, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < n && y < n) solve_line(change + at(x, y, 0, n), size_t(n) * n, pivot, n);
}

__global__ void add_change(double* u, const double* change, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y,
            z = blockIdx.z;
  if (x < n && y < n) u[at(x, y, z, n)] += change[at(x, y, z, n)];
}

static std::vector<double> on_host(int n, int steps) {
  const size_t plane = size_t(n) * n;
  std::vector<double> u(plane * n), change(u.size()), pivot(n);
  factorise(pivot.data(), n);
  for (size_t i = 0; i < u.size(); i++) u[i] = first_heat(i % n, i / n % n, i / plane);
  for (int s = 0; s < steps; s++) {
    for (size_t i = 0; i < u.size(); i++)
      change[i] = r * laplacian(u.data(), i % n, i / n % n, i / plane, n);
    for (size_t l = 0; l < plane; l++) solve_line(&change[l * n], 1, pivot.data(), n);
    for (size_t l = 0; l < plane; l++)
      solve_line(&change[l / n * plane + l % n], n, pivot.data(), n);
    for (size_t l = 0; l < plane; l++) solve_line(&change[l], plane, pivot.data(), n);
    for (size_t i = 0; i < u.size(); i++) u[i] += change[i];
  }
  return u;
}

int main(int argc, char** argv) {
  const int n = argc > 1 ? atoi(argv[1]) : 72, steps = argc > 2 ? atoi(argv[2]) : 4, warm_up = 2;
  const size_t cells = size_t(n) * n * n;
  const dim3 block(32, 4), lines((n + 31) / 32, (n + 3) / 4), volume(lines.x, lines.y, n);
  double *u, *change, *pivot;
  check(cudaMalloc(&u, cells * sizeof(double)));
  check(cudaMalloc(&change, cells * sizeof(double)));
  check(cudaMalloc(&pivot, n * sizeof(double)));
  set_pivots<<<1, 1>>>(pivot, n);
  set_heat<<<volume, block>>>(u, n);
  for (int s = 0; s < warm_up + steps; s++) {
    if (s == warm_up) open_window();
    explicit_part<<<volume, block>>>(u, change, n);
    sweep_x<<<lines, block>>>(change, pivot, n);
    sweep_y<<<lines, block>>>(change, pivot, n);
    sweep_z<<<lines, block>>>(change, pivot, n);
    add_change<<<volume, block>>>(u, change, n);
  }
  close_window();

  int wrong = 0;
  if (argc == 1) {
    const std::vector<double> got = download(u, cells), want = on_host(n, warm_up + steps);
    for (size_t i = 0; i < cells; i++) wrong += !(std::fabs(got[i] - want[i]) < 1e-10);
  }
  const bool good = wrong == 0;
  puts(good ? "PASS" : "FAIL");
  return good ? 0 : 1;
}
