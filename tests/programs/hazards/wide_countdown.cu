// A loop that counts down in 64 bits puts huge negative constants into its footprint.
// expect: split
#include "../compatibility/check.h"

constexpr int blocks = 32, threads = 32, count = blocks * threads;

__global__ void number(int* table) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  table[i] = i;
}

__global__ void add_diagonal(const int* table, int* out, int rows) {
  int sum = 0;
  for (size_t row = min(rows, 20); row-- > 0;) sum += table[(row * 32 + row) & 1023];
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

int main() {
  Results<int, count> table, results;
  number<<<blocks, threads>>>(table.device);
  for (const int rows : {0, 7, 50}) {
    add_diagonal<<<blocks, threads>>>(table.device, results.device, rows);
    const int* out = results.fetch();
    const int used = rows < 20 ? rows : 20;
    for (int i = 0; i < count; ++i) CHECK(out[i] == 33 * used * (used - 1) / 2);
  }
  puts("PASS");
}
