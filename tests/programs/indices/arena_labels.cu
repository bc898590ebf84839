// Tensors lie in one arena, and labels that are new in each step index one of them. An argument
// that points to the host's stack does no harm while it is not followed. Nothing need travel.
// expect: split
// traffic on 4 devices: uploaded=24576 extra=8192
#include <cstdio>
#include <vector>

constexpr int rows = 512, width = 500, steps = 12;

__global__ void score(int* scores, int step) {
  for (int i = threadIdx.x; i < width; i += blockDim.x)
    scores[blockIdx.x * width + i] = step * i + blockIdx.x;
}

__global__ void pick(const int* scores, const int* labels, int* totals, int* on_host, bool direct) {
  if (threadIdx.x == 0)
    (direct ? on_host : totals)[blockIdx.x] += scores[blockIdx.x * width + labels[blockIdx.x]];
}

int main() {
  int *arena, *labels, found[rows];
  cudaMalloc(&arena, rows * (1 + width) * sizeof(int));
  cudaMemset(arena, 0, rows * sizeof(int));
  cudaMalloc(&labels, rows * sizeof(int));
  std::vector<int> drawn(rows), wanted(rows);
  unsigned random = 1;
  for (int step = 0; step < steps; ++step) {
    for (int row = 0; row < rows; ++row) {
      random = random * 1664525 + 1013904223;
      drawn[row] = (random >> 8) % (width - 8 * (steps - 1 - step));
      wanted[row] += step * drawn[row] + row;
    }
    cudaMemcpy(labels, drawn.data(), rows * sizeof(int), cudaMemcpyHostToDevice);
    score<<<rows, 64>>>(arena + rows, step);
    pick<<<rows, 32>>>(arena + rows, labels, arena, found, false);
  }
  const bool is_right =
      cudaMemcpy(found, arena, sizeof found, cudaMemcpyDeviceToHost) == cudaSuccess &&
      std::vector<int>(found, found + rows) == wanted;
  std::puts(is_right ? "PASS" : "FAIL");
  return !is_right;
}
