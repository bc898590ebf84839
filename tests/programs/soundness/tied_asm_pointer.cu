// A pointer that passes through inline PTX as a tied operand is stored, and followed later.
#include <cstdio>

constexpr int n = 4096, threads = 128;

__global__ void link(int* values, int** table) {
  const int i = blockIdx.x * threads + threadIdx.x;
  int* element = values + i;
  asm volatile("" : "+l"(element));
  table[i] = element;
}

__global__ void link_next(int* values, int** table) {
  const int i = blockIdx.x * threads + threadIdx.x;
  int* next;
  asm("add.u64 %0, %0, 4;" : "=l"(next) : "0"(values + i));
  table[i] = next;
}

__global__ void add_index(int** table) {
  const int i = blockIdx.x * threads + threadIdx.x;
  *table[i] += i + 1;
}

int main() {
  int *values, **table, found[n + 1];
  cudaMalloc(&values, sizeof found);
  cudaMemset(values, 0, sizeof found);
  cudaMalloc(&table, n * sizeof(int*));
  link<<<n / threads, threads>>>(values, table);
  add_index<<<n / threads, threads>>>(table);
  link_next<<<n / threads, threads>>>(values, table);
  add_index<<<n / threads, threads>>>(table);
  bool is_right = cudaMemcpy(found, values, sizeof found, cudaMemcpyDeviceToHost) == cudaSuccess;
  for (int i = 0; i < n; ++i) is_right &= found[i] == 2 * i + 1;
  std::puts(is_right ? "PASS" : "FAIL");
  return !is_right;
}
