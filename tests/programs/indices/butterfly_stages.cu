// Transforms each row by the stages of a butterfly network, whose inner loops trade trips for
// strides. expect: split traffic on 4 devices: uploaded=1048576 extra=0
#include <cstdio>
#include <vector>

constexpr int width = 256, rows = 1024;

__host__ __device__ int logarithm(int n) {
  int bits = 0;
  for (int power = 1; power < n; power *= 2) ++bits;
  return bits;
}

__host__ __device__ void transform(int* data, int row) {
  const int stages = logarithm(width);
  for (int stage = 1; stage <= stages; ++stage) {
    const int half = 1 << (stage - 1), groups = 1 << (stages - stage);
    for (int group = 0; group < groups; ++group)
      for (int i = 0; i < half; ++i) {
        const int at = row * width + 2 * half * group + i, low = data[at], high = data[at + half];
        data[at] = low + high;
        data[at + half] = low - high;
      }
  }
}

__global__ void transform_rows(int* data) {
  transform(data, blockIdx.x * blockDim.x + threadIdx.x);
}

int main() {
  std::vector<int> wanted(width * rows), found(wanted.size());
  const size_t bytes = wanted.size() * sizeof(int);
  for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = i % 23;
  int* data;
  cudaMalloc(&data, bytes);
  cudaMemcpy(data, wanted.data(), bytes, cudaMemcpyHostToDevice);
  for (int pass = 0; pass < 3; ++pass) {
    transform_rows<<<rows / 64, 64>>>(data);
    for (int row = 0; row < rows; ++row) transform(wanted.data(), row);
  }
  const bool is_right =
      cudaMemcpy(found.data(), data, bytes, cudaMemcpyDeviceToHost) == cudaSuccess &&
      found == wanted;
  std::puts(is_right ? "PASS" : "FAIL");
  return !is_right;
}
