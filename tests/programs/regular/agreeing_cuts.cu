// Three kernels share out the same arrays in blocks of different sizes, and none takes bytes from
// another device: the finer ones are cut where the coarsest has its borders.
// expect: split
// traffic on 4 devices: uploaded=0 extra=24576
// Extra: up to one block of 512 values, of two arrays, at three borders, in each of two steps.
#include "../compatibility/check.h"

#include <vector>

constexpr int count = 700001, chunk = 9000, chunks = (count + chunk - 1) / chunk;

__global__ void start(int* values, int* totals) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] = i % 5, totals[i] = 0;
}

__global__ void advance(int* values, int* totals) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) totals[i] += ++values[i];
}

__global__ void sum_chunks(const int* values, const int* totals, int* sums) {
  const int end = min(count, (blockIdx.x + 1) * chunk);
  int sum = 0;
  for (int i = blockIdx.x * chunk + threadIdx.x; i < end; i += blockDim.x) sum += totals[i] - values[i];
  atomicAdd(&sums[blockIdx.x], sum);
}

int main() {
  int *values, *totals;
  Results<int, chunks> sums;
  cudaMalloc(&values, count * sizeof(int));
  cudaMalloc(&totals, count * sizeof(int));
  start<<<(count + 127) / 128, 128>>>(values, totals);
  for (int step = 0; step < 2; ++step) {
    advance<<<(count + 511) / 512, 512>>>(values, totals);
    sum_chunks<<<chunks, 64>>>(values, totals, sums.device);
    sums.fetch();
  }
  std::vector<int> expected(chunks);
  for (int i = 0; i < count; ++i) expected[i / chunk] += i % 5 + 1;
  for (int block = 0; block < chunks; ++block) CHECK(sums.host[block] == expected[block]);
  puts("PASS");
}
