// Shuffles, votes, lockstep, atomics and cooperative groups, in vector lanes and in fibers.
#include "expect.h"

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;

constexpr unsigned everyone = ~0U;

__device__ int lane() { return rank_in_block() % 32; }

__global__ void shuffles(int* out) {
  const int t = rank_in_block();
  out[rank_in_grid()] = __shfl_up_sync(everyone, t, 3, 8) + 128 * __shfl_down_sync(everyone, t, 5) +
                        16384 * __shfl_sync(everyone, t, t * 7, 16);
}

__global__ void butterfly_of_doubles(int* out) {
  double sum = rank_in_block();
  for (int step = 1; step < warpSize; step *= 2) sum += __shfl_xor_sync(everyone, sum, step);
  out[rank_in_grid()] = sum;
}

__global__ void partial_masks(int* out) {
  const unsigned odd = __ballot_sync(everyone, lane() % 2);
  if (lane() % 2 == 0) return;
  out[rank_in_grid()] = __popc(__ballot_sync(odd, lane() > 10)) +
                        100 * __all_sync(odd, lane() > 0) + 200 * __any_sync(odd, lane() == 4) +
                        1000 * __shfl_sync(odd, lane(), 7);
}

__global__ void shuffle_across_branches(int* out) {
  if (lane() < 16) {
    out[rank_in_grid()] = __shfl_xor_sync(everyone, lane(), 16) / 2;
  } else {
    atomicAdd(&out[rank_in_grid()], __shfl_sync(everyone, 3 * lane(), 5));
  }
}

__global__ void matching(int* out) {
  int same = 0;
  const unsigned all = __match_all_sync(everyone, rank_in_block() / 32, &same);
  out[rank_in_grid()] = (__match_any_sync(everyone, lane() % 3LL) & all) * same;
}

__global__ void active_lanes(int* out) {
  if (lane() % 4 == 0) out[rank_in_grid()] = __activemask();
}

__global__ void lockstep_scan(int* out) {
  extern __shared__ int cells[];
  volatile int* sums = cells;
  const int t = rank_in_block();
  sums[t] = 1;
  for (int step = 1; step < 32; step *= 2)
    if (lane() >= step) sums[t] += sums[t - step];
  out[rank_in_grid()] = sums[t];
}

__global__ void lockstep_broadcast(int* out) {
  extern __shared__ int cells[];
  volatile int* values = cells;
  const int t = rank_in_block();
  values[t] = t;
#pragma unroll 1
  for (int step = 1; step < 32; step *= 2)
    if (lane() >= step && lane() < 2 * step) values[t] = values[t - step];
  out[rank_in_grid()] = values[t];
}

// The loop pauses after each turn, and the barrier must wait for all turns.
__global__ void grid_stride_then_barrier(int* out) {
  __shared__ int total;
  if (rank_in_block() == 0) total = 0;
  __syncthreads();
  const int size = blockDim.x * blockDim.y * blockDim.z;
  for (int i = rank_in_block(); i < 2 * size + 40; i += size)
    atomicAdd(&total, 1 + out[blockIdx.x * size + i % size]);
  __syncthreads();
  out[rank_in_grid()] = total;
}

__global__ void tiles(int* out) {
  const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  out[rank_in_grid()] =
      cg::reduce(tile, rank_in_block(), cg::plus<int>()) + 1000 * tile.ballot(lane() % 8 < 3);
}

__global__ void coalesced(int* out) {
  if (lane() % 3 != 1) return;
  const cg::coalesced_group group = cg::coalesced_threads();
  out[rank_in_grid()] = 1000 * group.size() + 32 * group.thread_rank() + group.shfl(lane(), 2);
}

__device__ void update_all(int* cell, int t) {
  atomicAdd(cell, t);
  atomicSub(cell + 1, 2);
  atomicMax(cell + 2, t);
  atomicMin(cell + 3, 5 - t);
  atomicOr(cell + 4, 1 << t % 7);
  atomicXor(cell + 5, t + 1);
  atomicInc(reinterpret_cast<unsigned*>(cell + 6), 9);
  atomicDec(reinterpret_cast<unsigned*>(cell + 7), 9);
  atomicAdd(reinterpret_cast<unsigned long long*>(cell + 8), 3ULL << 32 | 1);
  atomicAdd_block(cell + 10, 1);
  if (t % 2) atomicAdd(reinterpret_cast<float*>(cell + 11), 0.5F);
  for (int seen = 0, expected = -1; seen != expected;)
    expected = seen, seen = atomicCAS(cell + 12, expected, expected + 3);
}
int updated(int t, int n) {
  const float half_sum = n / 4;
  const int cells[]{n * (n - 1) / 2,
                    -2 * n,
                    n - 1,
                    6 - n,
                    127,
                    n,
                    n % 10,
                    (10 - n % 10) % 10,
                    n,
                    3 * n,
                    n,
                    __builtin_bit_cast(int, half_sum),
                    3 * n};
  return t < 13 ? cells[t] : 0;
}
__global__ void global_atomics(int* out) {
  update_all(out + rank_in_grid() - rank_in_block(), rank_in_block());
}
__global__ void shared_atomics(int* out) {
  __shared__ __align__(8) int cells[96];
  cells[rank_in_block()] = 0;
  __syncthreads();
  update_all(cells, rank_in_block());
  __syncthreads();
  out[rank_in_grid()] = cells[rank_in_block()];
}

__global__ void rotate_grid(int* values, int rounds) {
  const cg::grid_group grid = cg::this_grid();
  for (int round = 0; round < rounds; ++round) {
    const int next =
        values[(grid.thread_rank() + 50) % grid.size()] + (round ? 0 : grid.thread_rank());
    grid.sync();
    values[grid.thread_rank()] = next;
    grid.sync();
  }
}

void test_cooperative_launch() {
  constexpr int blocks = 2, threads = 64;
  int* values = zeroed<int>(blocks * threads);
  int rounds = 3;
  void* arguments[]{&values, &rounds};
  require_success("cooperative launch",
                  cudaLaunchCooperativeKernel(rotate_grid, blocks, threads, arguments));
  const std::vector<int> got = download("rotate_grid", values, blocks * threads);
  for (int index = 0; index < blocks * threads; ++index) {
    if (got[index] == (index + 100) % (blocks * threads)) continue;
    std::printf("FAIL rotate_grid: element %d is %d\n", index, got[index]);
    ++failures;
  }
}

int main() {
  EXPECT(shuffles, return (t % 8 < 3 ? t : t - 3) + 128 * (t % 32 < 27 ? t + 5 : t) +
                          16384 * (t / 16 * 16 + t * 7 % 16));
  EXPECT(butterfly_of_doubles, return t / 32 * 1024 + 496);
  EXPECT(partial_masks, return t % 2 ? 7111 : 0);
  EXPECT(shuffle_across_branches, return t % 32 < 16 ? 3 * (t % 32 + 16) / 2 : 5);
  EXPECT(matching, return 0x49249249U << t % 32 % 3);
  EXPECT(active_lanes, return t % 4 ? 0 : 0x11111111);
  EXPECT(lockstep_scan, return t % 32 + 1);
  EXPECT(lockstep_broadcast, return t / 32 * 32);
  EXPECT(grid_stride_then_barrier, return 2 * n + 40);
  EXPECT(tiles, return t / 8 * 64 + 28 + 7000);
  EXPECT(coalesced, return t % 32 % 3 == 1 ? 11007 + t % 32 / 3 * 32 : 0);
  EXPECT(global_atomics, return updated(t, n));
  EXPECT(shared_atomics, return updated(t, n));
  test_cooperative_launch();
  return verdict();
}
