// The kernels and inputs that both versions of each problem share.
// Usage of either program: PROGRAM heat|nbody SIZE STEPS [OPTION]
#pragma once

#include "../../samples/sample.h"

#include <chrono>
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

/// Seconds for each of several laps of `steps` steps, after one that lets data and costs settle.
template <class Step, class Finish>
std::vector<double> time_steps(int steps, Step step, Finish finish) {
  constexpr int laps = 5;
  std::vector<double> seconds;
  for (int lap = 0; lap <= laps; ++lap) {
    const auto start = std::chrono::steady_clock::now();
    for (int done = 0; done < steps; ++done) step();
    finish();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    if (lap > 0) seconds.push_back(time.count());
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
  std::printf("{\"checksum\": %.12g, \"payload\": %lld, \"seconds\": ", checksum, payload);
  for (size_t lap = 0; lap < seconds.size(); ++lap)
    std::printf("%s%.6f", lap == 0 ? "[" : ", ", seconds[lap]);
  std::puts("]}");
}
