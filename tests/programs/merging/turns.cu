// Where devices have no atomics on each other's memory, blocks that talk through a little of it run
// on one device after another, and the rest of their data stays where it is.
// expect: split
// traffic on 4 devices: uploaded=0 extra=65536
#include "../language/expect.h"

#include <algorithm>
#include <numeric>

constexpr int blocks = 64, threads = 128, per_thread = 32, count = blocks * threads * per_thread;

__device__ unsigned arrived;

__host__ __device__ int value_at(int index, int step) { return (index * 7 + step) % 1001; }

__global__ void fills(int* values, int step) {
  const int first = rank_in_grid() * per_thread;
  for (int i = first; i < first + per_thread; ++i) values[i] = value_at(i, step);
}

/// The last block to arrive adds up, and leaves the counter at 0 for the next launch.
__global__ void sums(const int* values, int* partial, int* tickets, int* total) {
  __shared__ int sum;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  for (int i = 0; i < per_thread; ++i) atomicAdd(&sum, values[rank_in_grid() * per_thread + i]);
  __syncthreads();
  if (threadIdx.x != 0) return;
  partial[blockIdx.x] = sum;
  __threadfence();
  tickets[blockIdx.x] = atomicInc(&arrived, gridDim.x - 1);
  if (tickets[blockIdx.x] != gridDim.x - 1) return;
  __threadfence();
  for (int block = 0; block < gridDim.x; ++block) *total += partial[block];
}

int main() {
  int *const values = zeroed<int>(count), *const total = zeroed<int>(1);
  int *const partial = zeroed<int>(blocks), *const tickets = zeroed<int>(blocks);
  std::vector<int> all_tickets(blocks);
  std::iota(all_tickets.begin(), all_tickets.end(), 0);
  for (int step = 0, wanted = 0; step < 6; ++step) {
    fills<<<blocks, threads>>>(values, step);
    sums<<<blocks, threads>>>(values, partial, tickets, total);
    for (int i = 0; i < count; ++i) wanted += value_at(i, step);
    const std::vector<int> drawn = download("tickets", tickets, blocks);
    if (download("total", total, 1)[0] == wanted &&
        std::is_permutation(drawn.begin(), drawn.end(), all_tickets.begin()))
      continue;
    std::printf("FAIL in step %d\n", step);
    return 1;
  }
  std::puts("PASS");
}
