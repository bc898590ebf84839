// Bodies attract each other, pair by pair. Usage: nbody [bodies [steps]]
// Each device moves its own bodies, and needs the new positions of all others in each step.
// expect: split
// traffic on 4 devices: uploaded=65536 extra=393216
#include "sample.h"

#include <utility>

constexpr int tile = 64;
constexpr float time_step = 0.01f;

/// Adds the pull of `other`, whose mass is `w`, on a body at `at`.
__host__ __device__ void attract(float3& pull, float4 at, float4 other) {
  constexpr float softening = 0.01f;
  const float x = other.x - at.x, y = other.y - at.y, z = other.z - at.z;
  const float square = x * x + y * y + z * z + softening;
  const float strength = other.w / (square * sqrtf(square));
  pull = {pull.x + x * strength, pull.y + y * strength, pull.z + z * strength};
}

__host__ __device__ float4 advanced(float4 value, float x, float y, float z) {
  return {value.x + x * time_step, value.y + y * time_step, value.z + z * time_step, value.w};
}

__global__ void nbody_step(const float4* before, float4* after, float4* velocities, int count) {
  __shared__ float4 others[tile];
  const int i = blockIdx.x * tile + threadIdx.x;
  const float4 at = i < count ? before[i] : float4{};
  float3 pull{};
  for (int first = 0; first < count; first += tile) {
    const int j = first + threadIdx.x;
    others[threadIdx.x] = j < count ? before[j] : float4{};
    __syncthreads();
    for (int k = 0; k < tile; ++k) attract(pull, at, others[k]);
    __syncthreads();
  }
  if (i >= count) return;
  const float4 velocity = advanced(velocities[i], pull.x, pull.y, pull.z);
  velocities[i] = velocity;
  after[i] = advanced(at, velocity.x, velocity.y, velocity.z);
}

/// Returns the final velocities.
std::vector<float4> solve_on_host(std::vector<float4> bodies, int steps) {
  std::vector<float4> velocities(bodies.size());
  for (int step = 0; step < steps; ++step) {
    const std::vector<float4> before = bodies;
    for (size_t i = 0; i < bodies.size(); ++i) {
      float3 pull{};
      for (const float4& other : before) attract(pull, before[i], other);
      const float4 velocity = velocities[i] = advanced(velocities[i], pull.x, pull.y, pull.z);
      bodies[i] = advanced(before[i], velocity.x, velocity.y, velocity.z);
    }
  }
  return velocities;
}

int main(int argc, char** argv) {
  const int count = argument(argc, argv, 1, 2048), steps = argument(argc, argv, 2, 4);
  std::vector<float4> bodies(count);
  for (float4& body : bodies) {
    const std::vector<float> random = random_floats(4);
    body = {random[0], random[1], random[2], random[3] / count};
  }

  float4 *before = upload(bodies), *after = allocate<float4>(count);
  float4* velocities = upload(std::vector<float4>(count));
  for (int step = 0; step < steps; ++step) {
    nbody_step<<<blocks_for(count, tile), tile>>>(before, after, velocities, count);
    std::swap(before, after);
  }
  const std::vector<float4> found = download(velocities, count);
  for (float4* buffer : {before, after, velocities}) check(cudaFree(buffer));

  const std::vector<float4> expected = solve_on_host(bodies, steps);
  const double tolerance = 1e-6 * steps;
  for (int i = 0; i < count; ++i) {
    expect_near(found[i].x, expected[i].x, tolerance, i);
    expect_near(found[i].y, expected[i].y, tolerance, i);
    expect_near(found[i].z, expected[i].z, tolerance, i);
  }
  std::puts("PASS");
}
