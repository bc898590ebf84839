// Thrust, CUB and cuRAND's device generators, for another architecture than the CPU devices claim.
// flags: -arch=sm_90
#include "expect.h"

#include <cub/block/block_scan.cuh>
#include <curand_kernel.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>

#include <cmath>
#include <numeric>

void check(const char* what, bool holds) {
  if (!holds) std::printf("FAIL %s\n", what), ++failures;
}

__global__ void block_scan(int* out) {
  using Scan = cub::BlockScan<int, 96>;
  __shared__ Scan::TempStorage storage;
  Scan(storage).InclusiveSum(rank_in_block(), out[rank_in_grid()]);
}

__global__ void draw(float* out) {
  curandStatePhilox4_32_10_t state;
  curand_init(7, rank_in_grid(), 0, &state);
  out[rank_in_grid()] = curand_normal(&state);
}

int main() {
  expect("block_scan", block_scan, dim3(96), [](int t, int) { return t * (t + 1) / 2; });

  constexpr int count = 1 << 14;
  float* drawn = zeroed<float>(count);
  draw<<<count / 128, 128>>>(drawn);
  double sum = 0, squares = 0;
  for (const float value : download("draw", drawn, count)) sum += value, squares += value * value;
  check("normal distribution",
        std::fabs(sum / count) < 0.03 && std::fabs(squares / count - 1) < 0.05);

  std::vector<int> numbers(100003);
  for (size_t index = 0; index < numbers.size(); ++index) numbers[index] = index * 7919 % 1000;
  thrust::device_vector<int> device(numbers.begin(), numbers.end());
  std::partial_sum(numbers.begin(), numbers.end(), numbers.begin());
  check("reduce", thrust::reduce(device.begin(), device.end()) == numbers.back());
  thrust::inclusive_scan(device.begin(), device.end(), device.begin());
  check("scan", download("scan", device.data().get(), numbers.size()) == numbers);
  return verdict();
}
