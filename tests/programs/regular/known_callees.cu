// Kernels that choose among known functions are split. One that takes scratch from the heap stays
// on the first device, and leaves the rest of its arrays where they are.
// traffic on 4 devices: uploaded=0 extra=16384
#include "../language/expect.h"

constexpr int blocks = 512, threads = 256, count = blocks * threads, few = 256;

__device__ void add_one(int* values) { values[rank_in_grid()] += 1; }
__device__ void add_two(int* values) { values[rank_in_grid()] += 2; }
__device__ void add_next(int* values) { values[rank_in_grid()] += values[rank_in_grid()] % 2 + 3; }

__global__ void chooses(int* values, int modulus) {
  (threadIdx.x % modulus ? add_one : add_two)(values);
}

__global__ void looks_up(int* values) {
  void (*const table[])(int*) = {add_one, add_two, add_next};
  table[threadIdx.x % 3](values);
}

__global__ void sums_in_heap(int* out, const int* values, int n) {
  int* const sums = new int[n];
  for (int i = 0; i < n; ++i) sums[i] = values[count - 1 - i] + (i ? sums[i - 1] : 0);
  out[rank_in_grid()] = sums[threadIdx.x % n];
  delete[] sums;
}

int main() {
  int *const values = zeroed<int>(count), *const out = zeroed<int>(few);
  std::vector<int> wanted(count);
  for (int round = 0; round < 2; ++round) {
    chooses<<<blocks, threads>>>(values, 5);
    looks_up<<<blocks, threads>>>(values);
    for (int i = 0; i < count; ++i) {
      wanted[i] += i % threads % 5 ? 1 : 2;
      wanted[i] += i % threads % 3 < 2 ? i % threads % 3 + 1 : wanted[i] % 2 + 3;
    }
    sums_in_heap<<<few / 32, 32>>>(out, values, 2);
  }
  failures += download("values", values, count) != wanted;
  const std::vector<int> got = download("out", out, few);
  for (int i = 0; i < few; ++i)
    failures += got[i] != wanted[count - 1] + (i % 2 ? wanted[count - 2] : 0);
  return verdict();
}
