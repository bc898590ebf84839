// Each problem as a plain program for one GPU.
#include "problems.h"

#include <utility>

void finish() { check(cudaDeviceSynchronize()); }

void run_heat(int side, int steps) {
  const std::vector<float> start = random_floats(size_t(side) * side);
  float *before = upload(start), *after = upload(start);
  const auto step = [&] {
    heat(before, after, side, 1, side - 1);
    std::swap(before, after);
  };
  const auto seconds = time_steps(steps, step, finish);
  print_result(seconds, sum_of_squares(before + side, size_t(side - 2) * side));
}

void run_nbody(int count, int steps) {
  auto* const bodies = reinterpret_cast<float4*>(upload(random_floats(4 * count)));
  float4* const velocities = upload(std::vector<float4>(count));
  const auto step = [&] {
    accelerate<<<count / body_block, body_block>>>(bodies, velocities, bodies, count);
    move<<<count / body_block, body_block>>>(bodies, velocities);
  };
  const auto seconds = time_steps(steps, step, finish);
  print_result(seconds, sum_of_squares(&velocities->x, 4 * count));
}

int main(int argc, char** argv) {
  const auto run = argc > 1 && std::string(argv[1]) == "nbody" ? run_nbody : run_heat;
  run(argument(argc, argv, 2, 4096), argument(argc, argv, 3, 10));
}
