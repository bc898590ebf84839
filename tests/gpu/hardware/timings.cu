// Prints the seconds that some typical work takes once it has warmed up, one "NAME SECONDS" a line.
// Usage: timings [side]
#include "../../../samples/sample.h"

#include <algorithm>
#include <chrono>
#include <utility>

__global__ void relax(const float* before, float* after, int side) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || x >= side - 1 || y < 1 || y >= side - 1) return;
  const int at = y * side + x;
  after[at] = 0.25f * (before[at - 1] + before[at + 1] + before[at - side] + before[at + side]);
}

__global__ void square(const float* matrix, float* product, int side) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= side || y >= side) return;
  float sum = 0;
  for (int k = 0; k < side; ++k) sum += matrix[y * side + k] * matrix[k * side + x];
  product[y * side + x] = sum;
}

template <class Work>
void measure(const char* name, int repeats, Work work) {
  double best = INFINITY;
  for (int round = 0; round < 4; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; ++i) work();
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best = std::min(best, taken.count());
  }
  std::printf("%s %.6f\n", name, best);
}

int main(int argc, char** argv) {
  const int side = argument(argc, argv, 1, 8192);
  std::vector<float> host = random_floats(size_t(side) * side);
  float *one = upload(host), *other = upload(host);
  const dim3 block(32, 8);
  const auto grid = [&](int size) {
    return dim3(blocks_for(size, block.x), blocks_for(size, block.y));
  };
  const auto step = [&](int size) {
    relax<<<grid(size), block>>>(one, other, size);
    std::swap(one, other);
  };

  measure("stencil", 100, [&] { step(side); });
  measure("matmul", 2, [&] { square<<<grid(side / 2), block>>>(one, other, side / 2); });
  measure("small-launches", side, [&] { step(32); });
  measure("round-trip", 2, [&] {
    check(cudaMemcpy(one, host.data(), host.size() * sizeof(float), cudaMemcpyHostToDevice));
    step(side);
    check(cudaMemcpy(host.data(), one, host.size() * sizeof(float), cudaMemcpyDeviceToHost));
  });
}
