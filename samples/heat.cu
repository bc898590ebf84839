// Heat spreads over a square plate whose edges are held fixed. Usage: heat [side [steps]]
// Split in bands, each device needs one row from each neighbour in each step.
// expect: split
// traffic on 4 devices: uploaded=2097152 extra=245760
#include "sample.h"

#include <utility>

template <class Real>
__host__ __device__ Real relaxed(const Real* plate, int side, int x, int y) {
  const Real here = plate[y * side + x];
  const Real around = plate[y * side + x - 1] + plate[y * side + x + 1] +
                      plate[(y - 1) * side + x] + plate[(y + 1) * side + x];
  return here + Real(0.2) * (around - 4 * here);
}

__global__ void heat_step(const float* before, float* after, int side) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x > 0 && x < side - 1 && y > 0 && y < side - 1)
    after[y * side + x] = relaxed(before, side, x, y);
}

std::vector<double> solve_on_host(const std::vector<float>& start, int side, int steps) {
  std::vector<double> before(start.begin(), start.end()), after = before;
  for (int step = 0; step < steps; ++step) {
    for (int y = 1; y < side - 1; ++y)
      for (int x = 1; x < side - 1; ++x) after[y * side + x] = relaxed(before.data(), side, x, y);
    before.swap(after);
  }
  return before;
}

int main(int argc, char** argv) {
  const int side = argument(argc, argv, 1, 512), steps = argument(argc, argv, 2, 20);
  const std::vector<float> start = random_floats(size_t(side) * side);

  float *before = upload(start), *after = upload(start);
  const dim3 block(32, 8), grid(blocks_for(side, block.x), blocks_for(side, block.y));
  for (int step = 0; step < steps; ++step) {
    heat_step<<<grid, block>>>(before, after, side);
    std::swap(before, after);
  }
  const std::vector<float> found = download(before, start.size());
  check(cudaFree(before));
  check(cudaFree(after));

  const std::vector<double> expected = solve_on_host(start, side, steps);
  for (size_t i = 0; i < found.size(); ++i) expect_near(found[i], expected[i], 1e-5, i);
  std::puts("PASS");
}
