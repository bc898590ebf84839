// Multiplies two square matrices, through tiles in shared memory. Usage: matmul [size]
// Each device computes a band of C, from that band of A and the whole of B.
// expect: split
// traffic on 4 devices: uploaded=819200 extra=1228800
#include "sample.h"

constexpr int tile = 16;

__global__ void multiply(const float* a, const float* b, float* c, int n) {
  __shared__ float from_a[tile][tile], from_b[tile][tile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int column = blockIdx.x * tile + x, row = blockIdx.y * tile + y;
  float sum = 0;
  for (int first = 0; first < n; first += tile) {
    from_a[y][x] = row < n && first + x < n ? a[row * n + first + x] : 0;
    from_b[y][x] = first + y < n && column < n ? b[(first + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < tile; ++k) sum += from_a[y][k] * from_b[k][x];
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}

int main(int argc, char** argv) {
  const int n = argument(argc, argv, 1, 320);
  const size_t elements = size_t(n) * n;
  const std::vector<float> left = random_floats(elements), right = random_floats(elements);

  float *a = upload(left), *b = upload(right), *c = allocate<float>(elements);
  const dim3 block(tile, tile), grid(blocks_for(n, tile), blocks_for(n, tile));
  multiply<<<grid, block>>>(a, b, c, n);
  const std::vector<float> found = download(c, elements);
  for (float* buffer : {a, b, c}) check(cudaFree(buffer));

  std::vector<double> expected(elements);
  for (int row = 0; row < n; ++row)
    for (int k = 0; k < n; ++k)
      for (int column = 0; column < n; ++column)
        expected[row * n + column] += double(left[row * n + k]) * right[k * n + column];
  for (size_t i = 0; i < elements; ++i) expect_near(found[i], expected[i], 1e-5 * n, i);
  std::puts("PASS");
}
