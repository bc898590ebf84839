// Plain single-GPU programs that exercise the scheduler. Each checks itself, and prints JSON.
// Usage: programs cholesky TILES      one launch for each step on each tile
//        programs tiny LAUNCHES       each depends on the last
//        programs nbody BODIES STEPS
//        programs triangle SIZE       thread i sums i terms
//        programs heat SIDE STEPS     made and checked on the device, so the host holds no copy
//        programs plate SIDE STEPS    the same from zeros, unchecked, for mekc-predict
#include "../../samples/sample.h"
#include "tiled_matrix.h"

#include <chrono>
#include <fstream>
#include <string>
#include <utility>

template <class Work>
double seconds_for(Work work) {
  check(cudaDeviceSynchronize());
  const auto start = std::chrono::steady_clock::now();
  work();
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

__global__ void factor_tile(float* a) {
  const int column = threadIdx.x;
  for (int row = 0; row < tile; ++row) {
    float value = a[row * tile + column];
    for (int k = 0; k < row; ++k) value -= a[k * tile + row] * a[k * tile + column];
    __shared__ float pivot;
    if (column == row) pivot = sqrtf(value);
    __syncthreads();
    a[row * tile + column] = column < row ? 0 : value / pivot;
    __syncthreads();
  }
}

__global__ void solve_tile(const float* __restrict__ u, float* __restrict__ a) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  for (int row = 0; row < tile; ++row) {
    float value = a[row * tile + column];
    for (int k = 0; k < row; ++k) value -= u[k * tile + row] * a[k * tile + column];
    a[row * tile + column] = value / u[row * tile + row];
  }
}

constexpr int rows_per_thread = 4;

__global__ void update_tile(const float* __restrict__ left, const float* __restrict__ right,
                            float* __restrict__ a) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * rows_per_thread;
  float sums[rows_per_thread] = {};
  for (int k = 0; k < tile; ++k)
    for (int i = 0; i < rows_per_thread; ++i)
      sums[i] += left[k * tile + row + i] * right[k * tile + column];
  for (int i = 0; i < rows_per_thread; ++i) a[(row + i) * tile + column] -= sums[i];
}

double cholesky(int tiles) {
  TiledMatrix matrix(tiles);
  float* const a = upload(matrix.values);
  const double seconds = seconds_for([&] {
    factorise(
        matrix, [&](size_t at) { factor_tile<<<1, tile>>>(a + at); },
        [&](size_t u, size_t at) { solve_tile<<<tile / 64, 64>>>(a + u, a + at); },
        [&](size_t left, size_t right, size_t at) {
          update_tile<<<dim3(tile / 64, tile / rows_per_thread), 64>>>(a + left, a + right, a + at);
        });
  });
  matrix.values = download(a, matrix.values.size());
  matrix.check_factor();
  return seconds;
}

__global__ void count_up(int* counters) { ++counters[blockIdx.x * blockDim.x + threadIdx.x]; }

double tiny(int launches) {
  int* const counters = upload(std::vector<int>(64));
  const double seconds = seconds_for([&] {
    for (int i = 0; i < launches; ++i) count_up<<<2, 32>>>(counters);
  });
  for (const int count : download(counters, 64)) expect_near(count, launches, 0, 0);
  return seconds;
}

__host__ __device__ float pulled(const float* x, const float* y, int bodies, int i) {
  float pull = 0;
  for (int j = 0; j < bodies; ++j) {
    const float dx = x[j] - x[i], dy = y[j] - y[i], square = dx * dx + dy * dy + 0.01f;
    pull += dx / (square * sqrtf(square));
  }
  return x[i] + 1e-3f * pull / bodies;
}

__global__ void attract(const float* x, const float* y, float* moved, int bodies) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < bodies) moved[i] = pulled(x, y, bodies, i);
}

double nbody(int bodies, int steps) {
  const std::vector<float> heights = random_floats(bodies);
  float *x = upload(random_floats(bodies)), *y = upload(heights), *moved = allocate<float>(bodies);
  const double seconds = seconds_for([&] {
    for (int step = 0; step < steps; ++step, std::swap(x, moved))
      attract<<<blocks_for(bodies, 64), 64>>>(x, y, moved, bodies);
  });
  const std::vector<float> last = download(x, bodies), before = download(moved, bodies);
  for (int i = 0; i < bodies; i += 97)
    expect_near(last[i], pulled(before.data(), heights.data(), bodies, i), 1e-5, i);
  return seconds;
}

__global__ void sum_earlier(const float* terms, float* sums, int size) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= size) return;
  float sum = 0;
  for (int j = 0; j < i; ++j) sum += terms[j];
  sums[i] = sum;
}

double triangle(int size) {
  float *terms = upload(std::vector<float>(size, 1)), *sums = allocate<float>(size);
  const double seconds =
      seconds_for([&] { sum_earlier<<<blocks_for(size, 64), 64>>>(terms, sums, size); });
  const std::vector<float> found = download(sums, size);
  for (int i = 0; i < size; ++i) expect_near(found[i], i, 0, i);
  return seconds;
}

/// Each step raises this by exactly 1, away from the edges.
__device__ int bowl(int x, int y) { return x * x + y * y; }

__global__ void shape(int* plate, int side) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < side && y < side) plate[y * side + x] = bowl(x, y);
}

__global__ void relax(const int* before, int* after, int side) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || x >= side - 1 || y < 1 || y >= side - 1) return;
  const int at = y * side + x;
  after[at] = (0L + before[at - 1] + before[at + 1] + before[at - side] + before[at + side]) / 4;
}

__global__ void count_wrong(const int* plate, int side, int steps, int* wrong) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < steps || y < steps || x >= side - steps || y >= side - steps) return;
  if (plate[y * side + x] != bowl(x, y) + steps) atomicAdd(wrong, 1);
}

double heat(int side, int steps) {
  int *before = allocate<int>(size_t(side) * side), *after = allocate<int>(size_t(side) * side);
  const dim3 block(32, 8), grid(blocks_for(side, block.x), blocks_for(side, block.y));
  for (int* plate : {before, after}) shape<<<grid, block>>>(plate, side);
  const double seconds = seconds_for([&] {
    for (int step = 0; step < steps; ++step, std::swap(before, after))
      relax<<<grid, block>>>(before, after, side);
  });
  int* const wrong = upload(std::vector<int>(1));
  count_wrong<<<grid, block>>>(before, side, steps, wrong);
  expect_near(download(wrong, 1)[0], 0, 0, 0);
  return seconds;
}

double plate(int side, int steps) {
  const size_t cells = size_t(side) * side;
  int *before = allocate<int>(cells), *after = allocate<int>(cells);
  for (int* values : {before, after}) check(cudaMemset(values, 0, cells * sizeof(int)));
  const dim3 block(32, 8), grid(blocks_for(side, block.x), blocks_for(side, block.y));
  return seconds_for([&] {
    for (int step = 0; step < steps; ++step, std::swap(before, after))
      relax<<<grid, block>>>(before, after, side);
  });
}

/// Unlike getrusage, this does not count the process that started this one.
long peak_kib() {
  std::ifstream status("/proc/self/status");
  long kib = 0;
  for (std::string word; status >> word;)
    if (word == "VmHWM:") status >> kib;
  return kib;
}

int main(int argc, char** argv) {
  const std::string name = argc > 1 ? argv[1] : "";
  const int size = argument(argc, argv, 2, 1), steps = argument(argc, argv, 3, 1);
  const double seconds = name == "cholesky"   ? cholesky(size)
                         : name == "tiny"     ? tiny(size)
                         : name == "nbody"    ? nbody(size, steps)
                         : name == "triangle" ? triangle(size)
                         : name == "heat"     ? heat(size, steps)
                         : name == "plate"    ? plate(size, steps)
                                              : -1;
  if (seconds < 0) return std::fprintf(stderr, "%s: no program '%s'\n", argv[0], name.c_str()), 2;
  std::printf("{\"seconds\": %.9f, \"peak_kib\": %ld}\n", seconds, peak_kib());
}
