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

void run_cg(int side, int rows, int steps) {
  const Solver solver(side, rows);
  double r_dot_r = solver.start();
  const auto step = [&] {
    const double next = solver.advance(r_dot_r / solver.sum_of([&] { solver.apply(solver.band); }));
    solver.turn(next / std::exchange(r_dot_r, next));
  };
  const auto seconds = time_steps(steps, step, finish);
  print_result(seconds, r_dot_r);
}

void run_transpose(int side, int steps) {
  const size_t cells = size_t(side) * side * side;
  float *before = upload(random_floats(cells)), *after = allocate<float>(cells);
  const auto step = [&] {
    sweep_planes<<<side, plane_block>>>(before, side);
    transpose(before, after, side, side, side);
    std::swap(before, after);
  };
  const auto seconds = time_steps(steps, step, finish);
  print_result(seconds, sum_of_squares(before, cells));
}

int main(int argc, char** argv) {
  const std::string problem = argc > 1 ? argv[1] : "heat";
  const int size = argument(argc, argv, 2, 4096), steps = argument(argc, argv, 3, 10);
  if (problem == "heat") run_heat(size, steps);
  if (problem == "nbody") run_nbody(size, steps);
  // For weak scaling, the plate has the area of so many.
  const int plates = argument(argc, argv, 4, 1), side = std::lround(size * std::sqrt(plates));
  if (problem == "cg") run_cg(side, side, steps);
  if (problem == "cg-strip") run_cg(size, size * plates, steps);
  if (problem == "transpose") run_transpose(size, steps);
}
