// Blocks that talk through memory, but never wait, are split over devices with peer atomics.
// expect: split over peers
#include "../language/expect.h"

#include <algorithm>

constexpr int blocks = 64, threads = 64, count = blocks * threads, slots = 2 * count;

__device__ unsigned arrived, kept;

__global__ void fills(int* values) { values[rank_in_grid()] = rank_in_grid() * 7 % 1001 + 1; }

__global__ void compacts(const int* values, int* out) {
  if (values[rank_in_grid()] % 3 == 0) out[atomicAdd(&kept, 1)] = rank_in_grid();
}

__global__ void last_block_sums(const int* values, int* partial, int* result, int* calls) {
  __shared__ int sum;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  atomicAdd(&sum, values[rank_in_grid()]);
  atomicAdd(calls, 1);
  __syncthreads();
  if (threadIdx.x != 0) return;
  partial[blockIdx.x] = sum;
  __threadfence();
  if (atomicInc(&arrived, gridDim.x - 1) != gridDim.x - 1) return;
  __threadfence();
  for (int block = 0; block < gridDim.x; ++block) *result += partial[block];
}

__global__ void inserts(const int* values, int* table, int* distinct) {
  const int key = values[rank_in_grid()];
  for (int slot = key * 31 % slots;; slot = (slot + 1) % slots) {
    const int found = atomicCAS(&table[slot], 0, key);
    if (found == 0) atomicAdd(distinct, 1);
    if (found == 0 || found == key) return;
  }
}

__global__ void chains(const int* values, int* heads, int* next) {
  next[rank_in_grid()] = atomicExch(&heads[values[rank_in_grid()] % 16], rank_in_grid() + 1);
}

void check(const char* what, bool holds) {
  if (!holds) std::printf("FAIL %s\n", what), ++failures;
}

int main() {
  int *const values = zeroed<int>(count), *const out = zeroed<int>(count);
  fills<<<blocks, threads>>>(values);
  const std::vector<int> given = download("values", values, count);

  compacts<<<blocks, threads>>>(values, out);
  unsigned found = 0;
  cudaMemcpyFromSymbol(&found, kept, sizeof found);
  std::vector<int> got = download("compaction", out, found), wanted;
  std::sort(got.begin(), got.end());
  for (int i = 0; i < count; ++i)
    if (given[i] % 3 == 0) wanted.push_back(i);
  check("compaction", got == wanted);

  int *const results = zeroed<int>(1), *const calls = zeroed<int>(1), total = 0;
  for (int round = 0; round < 3; ++round) {
    last_block_sums<<<blocks, threads>>>(values, out, results, calls);
    for (const int value : given) total += value;
  }
  check("last block", download("sum", results, 1)[0] == total);
  check("atomics that are merged", download("calls", calls, 1)[0] == 3 * count);

  int* const distinct = zeroed<int>(1);
  inserts<<<blocks, threads>>>(values, zeroed<int>(slots), distinct);
  check("hash table", download("distinct", distinct, 1)[0] == 1001 / 7);

  int* const heads = zeroed<int>(16);
  chains<<<blocks, threads>>>(values, heads, out);
  const std::vector<int> next = download("links", out, count);
  int linked = 0, bin = 0;
  for (const int head : download("heads", heads, 16)) {
    for (int at = head; at && linked <= count; at = next[at - 1]) linked += given[at - 1] % 16 == bin;
    ++bin;
  }
  check("lists", linked == count);
  return verdict();
}
