// Two kernels lay out one scratch array in different ways. Each thread writes its part of it before
// it reads that, so none of it travels.
// expect: split
// traffic on 4 devices: uploaded=0 extra=0
#include <cstdio>
#include <vector>

constexpr int lines = 1024, length = 200;

__global__ void sweep(int* totals, int* scratch, int line_stride, int stride, int n) {
  const int line = blockIdx.x * blockDim.x + threadIdx.x;
  for (int i = 0; i < n; ++i) scratch[line * line_stride + i * stride] = line + i * stride;
  for (int i = n - 1; i >= 0; --i) totals[line] += scratch[line * line_stride + i * stride] % 7;
}

int main() {
  int *totals, *scratch;
  cudaMalloc(&totals, lines * sizeof(int));
  cudaMemset(totals, 0, lines * sizeof(int));
  cudaMalloc(&scratch, lines * length * sizeof(int));
  std::vector<int> wanted(lines), found(lines);
  for (const int stride : {1, lines, 1, lines}) {
    sweep<<<lines / 32, 32>>>(totals, scratch, stride == 1 ? length : 1, stride, length);
    for (int line = 0; line < lines; ++line)
      for (int i = 0; i < length; ++i) wanted[line] += (line + i * stride) % 7;
  }
  const bool is_right =
      cudaMemcpy(found.data(), totals, lines * sizeof(int), cudaMemcpyDeviceToHost) ==
          cudaSuccess &&
      found == wanted;
  std::puts(is_right ? "PASS" : "FAIL");
  return !is_right;
}
