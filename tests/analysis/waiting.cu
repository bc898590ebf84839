// The model must say that the kernels named `waits_*` may wait, and that no others do.
#include <cooperative_groups.h>

__global__ void waits_for_count(unsigned* count) {
  while (atomicAdd(count, 0) < gridDim.x) {}
}
__global__ void waits_for_flag(volatile int* flag) {
  for (int tries = 0; tries < 1 << 30; ++tries)
    if (*flag) break;
}
__global__ void waits_for_lock(int* lock) {
  while (atomicCAS(lock, 0, 1) != 0) {}
}
__global__ void waits_through_shared_memory(volatile int* flag) {
  __shared__ int done;
  do {
    __syncthreads();
    if (threadIdx.x == 0 && *flag) done = 1;
    __syncthreads();
  } while (!done);
}
__global__ void waits_through_branch(volatile int* flag, int* out) {
  for (int seen = 0; seen < 3;)
    if (*flag) out[seen++] = 1;
}
__global__ void waits_behind_fence(int* flag) {
  while (!*flag) __threadfence();
}
__global__ void waits_past_cache(int* flag) {
  while ((((__ldcg(flag) + 1) * 3 ^ 5) >> 1) % 7 != 2) {}
}
__global__ void waits_through_loaded_pointer(volatile int** flags) {
  while (!*flags[blockIdx.x]) {}
}
__global__ void waits_at_grid_barrier() { cooperative_groups::this_grid().sync(); }
__global__ void waits_in_unknown_code(void (*function)()) { function(); }
__global__ void waits_in_ptx(int* flag) {
  asm volatile("{ .reg .pred p; .reg .b32 v; again: ld.volatile.b32 v, [%0];"
               "setp.eq.b32 p, v, 0; @p bra again; }" ::"l"(flag));
}

__global__ void waits_for_release(int* flag) {
  for (int seen = 0; !seen;) asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(seen) : "l"(flag));
}
__global__ void waits_for_ticket(unsigned* turn) {
  for (unsigned now = ~0U; now != blockIdx.x;)
    asm volatile("atom.add.relaxed.gpu.u32 %0, [%1], 0;" : "=r"(now) : "l"(turn));
}

__global__ void waits_in_the_heap(int** published) {
  volatile int* flag = new int(0);
  *published = const_cast<int*>(flag);
  while (!*flag) {}
}

__global__ void waits_for_free_slot(int* slots, int count) {
  int slot = 0;
  while (atomicCAS(&slots[slot], 0, 1) != 0) slot = (slot + 1) % count;
  atomicExch(&slots[slot], 0);
}

__global__ void waits_for_an_item_to_claim(volatile int* items, int* taken, int count) {
  if (blockIdx.x >= count) {
    items[blockIdx.x - count] = 1;
    return;
  }
  for (int i = 0; !(items[i] != 0 && atomicCAS(&taken[i], 0, 1) == 0);) i = (i + 1) % count;
}

__global__ void looks_before_it_claims(int* table, unsigned mask, int key) {
  for (unsigned slot = key & mask;; slot = (slot + 1) & mask) {
    const int seen = *static_cast<volatile int*>(&table[slot]);
    if (seen == key || (seen == -1 && atomicCAS(&table[slot], -1, key) == -1)) return;
  }
}
__global__ void probes(int2* table, unsigned mask, int key) {
  unsigned slot = key & mask;
  while (atomicCAS(&table[slot].x, -1, key) != -1) slot = (slot + 1) & mask;
  table[slot].y = 1;
}
__global__ void scales(float* x) { x[blockIdx.x] *= 2; }
__global__ void compacts(const int* rows, int* out, int* count) {
  for (int at = rows[blockIdx.x]; at < rows[blockIdx.x + 1]; ++at) out[atomicAdd(count, 1)] = at;
}
__global__ void retries(double* total, int n) {
  auto* const bits = reinterpret_cast<unsigned long long*>(total);
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    unsigned long long old = *bits, assumed;
    do {
      assumed = old;
      old = atomicCAS(bits, assumed, __double_as_longlong(__longlong_as_double(assumed) * i));
    } while (assumed != old);
  }
}
__global__ void retries_while_less(int* least, int value) {
  for (int old = *least; value < old;) {
    const int assumed = old;
    old = atomicCAS(least, assumed, value);
    if (old == assumed) break;
  }
}
__global__ void finishes_last(volatile float* sums, unsigned* ticket) {
  __threadfence();
  if (atomicInc(ticket, gridDim.x) == gridDim.x - 1)
    for (unsigned block = 1; block < gridDim.x; ++block) sums[0] += sums[block];
}
__global__ void spins_within_block(int** rows) {
  __shared__ volatile int turn;
  while (turn != threadIdx.x / 32) {}
  *rows[blockIdx.x] = 1;
}
