// A short job, timed from end to end: uploads a terrain from pageable memory, lets it creep
// downhill for a few steps, and downloads it. Arguments: the side and the steps.
//
// simulated with: 16000 20
// timed with: 4000 100
#include "window.h"

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr float creep = 0.1f, steepest = 4.0f, sea_level = 0.0f, uplift = 0.01f;

// What slides into a cell from one neighbour. Slopes beyond the steepest carry no more.
__host__ __device__ inline float slide(float here, float there) {
  return creep * fminf(fmaxf(there - here, -steepest), steepest);
}

__host__ __device__ inline float eroded(const float* height, int x, int y, int n) {
  const size_t i = size_t(y) * n + x;
  const float here = height[i];
  return here + uplift + slide(here, height[i - 1]) + slide(here, height[i + 1]) +
         slide(here, height[i - n]) + slide(here, height[i + n]);
}

__global__ void erode_interior(const float* height, float* next, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1) next[size_t(y) * n + x] = eroded(height, x, y, n);
}

// The western and eastern edges follow the cells beside them.
__global__ void open_sides(float* height, int n) {
  const int y = 1 + blockIdx.x * blockDim.x + threadIdx.x;
  if (y >= n - 1) return;
  float* row = height + size_t(y) * n;
  row[0] = row[1];
  row[n - 1] = row[n - 2];
}

// The northern and southern edges are coasts.
__global__ void coasts(float* height, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  if (x >= n) return;
  height[x] = sea_level;
  height[size_t(n - 1) * n + x] = sea_level;
}

static std::vector<float> survey(int n) {
  std::vector<float> height(size_t(n) * n);
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++)
      height[size_t(y) * n + x] = float((x * 5 + y * 3) & 31) + float((x ^ y) & 7);
  return height;
}

static std::vector<float> on_host(int n, int steps) {
  std::vector<float> height = survey(n), next(height.size());
  for (int s = 0; s < steps; s++) {
    for (int y = 1; y < n - 1; y++) {
      float* row = &next[size_t(y) * n];
      for (int x = 1; x < n - 1; x++) row[x] = eroded(height.data(), x, y, n);
      row[0] = row[1];
      row[n - 1] = row[n - 2];
    }
    for (int x = 0; x < n; x++) next[x] = next[size_t(n - 1) * n + x] = sea_level;
    height.swap(next);
  }
  return height;
}

int main(int argc, char** argv) {
  const int n = argc > 1 ? atoi(argv[1]) : 700, steps = argc > 2 ? atoi(argv[2]) : 20;
  std::vector<float> terrain = survey(n);
  const size_t bytes = terrain.size() * sizeof(float);
  float* height[2];
  check(cudaMalloc(&height[0], bytes));
  check(cudaMalloc(&height[1], bytes));

  open_window();
  check(cudaMemcpy(height[0], terrain.data(), bytes, cudaMemcpyHostToDevice));
  const dim3 block(64, 4), grid((n + 63) / 64, (n + 3) / 4);
  for (int s = 0; s < steps; s++) {
    float* next = height[1 - s % 2];
    erode_interior<<<grid, block>>>(height[s % 2], next, n);
    open_sides<<<(n + 255) / 256, 256>>>(next, n);
    coasts<<<(n + 255) / 256, 256>>>(next, n);
  }
  check(cudaGetLastError());
  check(cudaMemcpy(terrain.data(), height[steps % 2], bytes, cudaMemcpyDeviceToHost));
  close_window();

  int wrong = 0;
  if (argc == 1) {
    const std::vector<float> want = on_host(n, steps);
    for (size_t i = 0; i < want.size(); i++) wrong += !(std::fabs(terrain[i] - want[i]) < 1e-3f);
  }
  const bool good = wrong == 0;
  puts(good ? "PASS" : "FAIL");
  return good ? 0 : 1;
}
