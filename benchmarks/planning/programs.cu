// Plain single-GPU programs whose planning is timed, or whose scaling is predicted. Arrays are
// made on the device, so that `mekc-predict --skip-kernels` can take them to any size.
// Usage: programs heat SIDE STEPS [PLATES]   a plate of the area of so many
//        programs nbody COUNT STEPS
//        programs cholesky SIZE STEPS
//        programs broadcast SIZE STEPS       the same, but one block finishes each row
//        programs buffers COUNT ROUNDS       a launch on each of so many, again and again
//        programs fresh COUNT LAUNCHES       launches on so many buffers, of which no two are alike
//        programs repeated COUNT LAUNCHES    one launch, again and again, beside so many buffers
//        programs sum COUNT STEPS            adds up an array, and scales it by the result
#include "../../samples/sample.h"

#include <cuda_profiler_api.h>

#include <chrono>
#include <fstream>
#include <string>
#include <utility>

template <class Real>
__global__ void warm(Real* plate, long side) {
  const long x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < side && y < side) plate[y * side + x] = (x * 7919 + y * y) % 1009 * 0.37f;
}

__global__ void heat_step(const float* before, float* after, long side) {
  const long x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || x >= side - 1 || y < 1 || y >= side - 1) return;
  const long at = y * side + x;
  after[at] =
      0.2f * (before[at] + before[at - 1] + before[at + 1] + before[at - side] + before[at + side]);
}

__global__ void attract(const float4* before, float4* after, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 at = before[i];
  float4 to = at;
  for (int j = 0; j < count; ++j) {
    const float x = before[j].x - at.x, y = before[j].y - at.y, z = before[j].z - at.z;
    const float square = x * x + y * y + z * z + 0.01f, pull = 1e-6f / (square * sqrtf(square));
    to = {to.x + x * pull, to.y + y * pull, to.z + z * pull, at.w};
  }
  after[i] = to;
}

__global__ void finish_row(const double* a, double* u, int n, int k) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= k && column < n) u[k * n + column] = a[k * n + column] / sqrt(a[k * n + k]);
}

/// Split, the other kernel has every device send to every other, which no plan does in linear time.
__global__ void finish_row_in_one_block(const double* a, double* u, int n, int k) {
  for (int column = k + threadIdx.x; column < n; column += 1024)
    u[k * n + column] = a[k * n + column] / sqrt(a[k * n + k]);
}

__global__ void update_rest(double* a, const double* u, int n, int k) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row > k && column >= row && column < n)
    a[row * n + column] -= u[k * n + row] * u[k * n + column];
}

__global__ void scale(float* values, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] *= 2;
}

__global__ void add_up(const float* values, float* total, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) atomicAdd(total, values[i]);
}

__global__ void divide(float* values, const float* total, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] /= *total;
}

/// getrusage would count what the parent had at the fork.
long peak_kib() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  long kib = 0;
  status >> kib;
  return kib;
}

/// Times and profiles `steps` steps, after `settling` that let the data settle.
template <class Step>
void run_steps(int settling, int steps, Step step) {
  for (int i = 0; i < settling; ++i) step(i);
  check(cudaDeviceSynchronize());
  check(cudaProfilerStart());
  const auto start = std::chrono::steady_clock::now();
  for (int i = settling; i < settling + steps; ++i) step(i);
  const std::chrono::duration<double> calls = std::chrono::steady_clock::now() - start;
  check(cudaDeviceSynchronize());
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  check(cudaProfilerStop());
  check(cudaGetLastError());
  std::printf("{\"seconds\": %.9f, \"call_seconds\": %.9f, \"peak_kib\": %ld}\n", time.count(),
              calls.count(), peak_kib());
}

void heat(long side, int steps) {
  float *before = allocate<float>(side * side), *after = allocate<float>(side * side);
  const dim3 block(32, 32), grid(blocks_for(side, block.x), blocks_for(side, block.y));
  for (float* plate : {before, after}) warm<<<grid, block>>>(plate, side);
  run_steps(8, steps, [&](int) {
    heat_step<<<grid, block>>>(before, after, side);
    std::swap(before, after);
  });
}

void nbody(int count, int steps) {
  float4* before = reinterpret_cast<float4*>(upload(random_floats(4 * count)));
  float4* after = allocate<float4>(count);
  run_steps(4, steps, [&](int) {
    attract<<<count / 64, 64>>>(before, after, count);
    std::swap(before, after);
  });
}

void cholesky(int n, int steps, bool in_one_block) {
  double *a = allocate<double>(size_t(n) * n), *u = allocate<double>(size_t(n) * n);
  const dim3 block(16, 16), grid(blocks_for(n, block.x), blocks_for(n, block.y));
  warm<<<grid, block>>>(a, n);
  run_steps(2, steps, [&](int k) {
    if (in_one_block)
      finish_row_in_one_block<<<1, 1024>>>(a, u, n, k);
    else
      finish_row<<<blocks_for(n, 64), 64>>>(a, u, n, k);
    update_rest<<<grid, block>>>(a, u, n, k);
  });
}

void buffers(int count, int rounds) {
  run_steps(0, 1, [&](int) {
    std::vector<float*> all(count);
    for (float*& buffer : all) buffer = allocate<float>(256);
    for (int round = 0; round < rounds; ++round)
      for (float* buffer : all) scale<<<8, 32>>>(buffer, 256);
    for (float* buffer : all) check(cudaFree(buffer));
  });
}

void small_launches(int count, int launches, bool are_fresh) {
  std::vector<float*> all(count);
  for (float*& buffer : all) buffer = allocate<float>(256);
  run_steps(0, launches, [&](int i) {
    const int variant = are_fresh ? i : 0;
    scale<<<8, 32>>>(all[variant % count], 256 + variant);
  });
}

void sum(int count, int steps) {
  float *const values = allocate<float>(count), *const total = allocate<float>(1);
  run_steps(8, steps, [&](int) {
    add_up<<<blocks_for(count, 256), 256>>>(values, total, count);
    divide<<<blocks_for(count, 256), 256>>>(values, total, count);
  });
}

int main(int argc, char** argv) {
  const std::string name = argc > 1 ? argv[1] : "heat";
  const int size = argument(argc, argv, 2, 1024), steps = argument(argc, argv, 3, 10);
  if (name == "heat")
    heat(std::lround(size * std::sqrt(argument(argc, argv, 4, 1))), steps);
  else if (name == "nbody")
    nbody(size, steps);
  else if (name == "cholesky" || name == "broadcast")
    cholesky(size, steps, name == "broadcast");
  else if (name == "buffers")
    buffers(size, steps);
  else if (name == "fresh" || name == "repeated")
    small_launches(size, steps, name == "fresh");
  else if (name == "sum")
    sum(size, steps);
  else
    return std::fprintf(stderr, "%s: there is no program '%s'\n", argv[0], name.c_str()), 2;
}
