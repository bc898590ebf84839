// The kernels and inputs that both versions of each problem share.
// Usage of either program: PROGRAM heat|nbody|cg|transpose SIZE STEPS [OPTION]
#pragma once

#include "../../samples/sample.h"

#include <chrono>
#include <ctime>
#include <string>

const dim3 heat_block(32, 8);
constexpr int body_block = 64;

/// Updates the rows [first, end).
__global__ void heat_rows(const float* before, float* after, int side, int first, int end) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = first + blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || x >= side - 1 || y >= end) return;
  const int at = y * side + x;
  after[at] =
      0.2f * (before[at] + before[at - 1] + before[at + 1] + before[at - side] + before[at + side]);
}

inline void heat(const float* before, float* after, int side, int first, int end) {
  const dim3 grid(blocks_for(side, heat_block.x), blocks_for(end - first, heat_block.y));
  heat_rows<<<grid, heat_block>>>(before, after, side, first, end);
}

/// Adds the pull of `others` to the velocities of `own`.
__global__ void accelerate(const float4* own, float4* velocities, const float4* others, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 at = own[i];
  float4 velocity = velocities[i];
  for (int j = 0; j < count; ++j) {
    const float x = others[j].x - at.x, y = others[j].y - at.y, z = others[j].z - at.z;
    const float square = x * x + y * y + z * z + 0.01f;
    const float pull = 1e-6f * others[j].w / (square * sqrtf(square));
    velocity = {velocity.x + x * pull, velocity.y + y * pull, velocity.z + z * pull, 0};
  }
  velocities[i] = velocity;
}

__global__ void move(float4* bodies, const float4* velocities) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 at = bodies[i], by = velocities[i];
  bodies[i] = {at.x + by.x, at.y + by.y, at.z + by.z, at.w};
}

constexpr int cg_columns = 128, cg_rows = 32;

/// The rows [first, end) of a plate. Its outermost rows and columns stay zero.
struct Band {
  int side, first, end;
  dim3 grid() const { return {blocks_for(side, cg_columns), blocks_for(end - first, cg_rows)}; }
};

/// Visits the cells of this thread's column in its block's tile.
template <class Visit>
__device__ void for_own_cells(Band band, Visit visit) {
  const int x = blockIdx.x * cg_columns + threadIdx.x;
  for (int row = 0; row < cg_rows; ++row) {
    const int y = band.first + blockIdx.y * cg_rows + row;
    if (x > 0 && x < band.side - 1 && y < band.end) visit(size_t(y) * band.side + x);
  }
}

__device__ void add_block_sum(double own, double* total) {
  __shared__ double sums[cg_columns];
  sums[threadIdx.x] = own;
  for (int half = cg_columns / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(total, sums[0]);
}

// Conjugate gradients for Poisson's equation: `u` is the solution, `r` the residual, `p` the
// direction, and `w` the operator applied to that.

__global__ void cg_start(float* r, float* p, double* r_dot_r, Band band) {
  double sum = 0;
  for_own_cells(band, [&](size_t at) { sum += r[at] = p[at] = 1; });
  add_block_sum(sum, r_dot_r);
}

__global__ void cg_apply(const float* p, float* w, double* p_dot_w, Band band) {
  double sum = 0;
  for_own_cells(band, [&](size_t at) {
    const float product = 4 * p[at] - p[at - 1] - p[at + 1] - p[at - band.side] - p[at + band.side];
    w[at] = product;
    sum += p[at] * product;
  });
  add_block_sum(sum, p_dot_w);
}

__global__ void cg_advance(float* u, float* r, const float* p, const float* w, float alpha,
                           double* r_dot_r, Band band) {
  double sum = 0;
  for_own_cells(band, [&](size_t at) {
    u[at] += alpha * p[at];
    const float left = r[at] -= alpha * w[at];
    sum += left * left;
  });
  add_block_sum(sum, r_dot_r);
}

__global__ void cg_turn(float* p, const float* r, float beta, Band band) {
  for_own_cells(band, [&](size_t at) { p[at] = r[at] + beta * p[at]; });
}

template <class T>
T* zeros(size_t count) {
  T* const device = allocate<T>(count);
  check(cudaMemset(device, 0, count * sizeof(T)));
  return device;
}

/// The vectors for some rows, with one more on either side.
struct Solver {
  Solver(int side, int rows) : band{side, 1, rows + 1}, cells(size_t(side) * (rows + 2)) {}

  /// Returns what `launch` adds to `total`.
  template <class Launch>
  double sum_of(Launch launch) const {
    check(cudaMemset(total, 0, sizeof *total));
    launch();
    return download(total, 1)[0];
  }
  double start() const {
    return sum_of([&] { cg_start<<<band.grid(), cg_columns>>>(r, p, total, band); });
  }
  void apply(Band part) const { cg_apply<<<part.grid(), cg_columns>>>(p, w, total, part); }
  double advance(double alpha) const {
    return sum_of([&] { cg_advance<<<band.grid(), cg_columns>>>(u, r, p, w, alpha, total, band); });
  }
  void turn(double beta) const { cg_turn<<<band.grid(), cg_columns>>>(p, r, beta, band); }

  Band band;
  size_t cells;
  float *u = zeros<float>(cells), *r = zeros<float>(cells), *p = zeros<float>(cells),
        *w = zeros<float>(cells);
  double* total = allocate<double>(1);
};

constexpr int cube_tile = 16, plane_block = 64;

/// Stands for the transforms within each plane of a spectral code. A block needs its whole plane.
__global__ void sweep_planes(float* cube, int side) {
  float* const plane = cube + size_t(blockIdx.x) * side * side;
  for (int y = 1; y < side; ++y)
    for (int x = threadIdx.x; x < side; x += plane_block)
      plane[y * side + x] = 0.75f * plane[y * side + x] + 0.25f * plane[(y - 1) * side + x];
}

/// Swaps x and z. The rows of `out` are `pitch` long.
__global__ void transpose_tiles(const float* in, float* out, int side, int pitch) {
  const size_t x = blockIdx.x * cube_tile + threadIdx.y, z = blockIdx.z * cube_tile + threadIdx.x;
  out[(x * side + blockIdx.y) * pitch + z] = in[(z * side + blockIdx.y) * side + x];
}

/// Takes `depth` planes, and as many columns of each.
inline void transpose(const float* in, float* out, int side, int depth, int pitch) {
  const dim3 grid(depth / cube_tile, side, depth / cube_tile), block(cube_tile, cube_tile);
  transpose_tiles<<<grid, block>>>(in, out, side, pitch);
}

/// The processor time of this process in the laps of `time_steps`.
inline double processor_seconds = 0;

/// Seconds for each of several laps of `steps` steps, after one that lets data and costs settle.
template <class Step, class Finish>
std::vector<double> time_steps(int steps, Step step, Finish finish) {
  constexpr int laps = 5;
  std::vector<double> seconds;
  for (int lap = 0; lap <= laps; ++lap) {
    const auto start = std::chrono::steady_clock::now();
    const std::clock_t clock = std::clock();
    for (int done = 0; done < steps; ++done) step();
    finish();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    if (lap == 0) continue;
    seconds.push_back(time.count());
    processor_seconds += double(std::clock() - clock) / CLOCKS_PER_SEC;
  }
  return seconds;
}

inline double sum_of_squares(const float* device, size_t count) {
  double sum = 0;
  for (const double value : download(device, count)) sum += value * value;
  return sum;
}

inline void print_result(const std::vector<double>& seconds, double checksum,
                         long long payload = 0) {
  std::printf("{\"checksum\": %.12g, \"payload\": %lld, ", checksum, payload);
  std::printf("\"processor_seconds\": %.6f, \"seconds\": ", processor_seconds);
  for (size_t lap = 0; lap < seconds.size(); ++lap)
    std::printf("%s%.6f", lap == 0 ? "[" : ", ", seconds[lap]);
  std::puts("]}");
}
