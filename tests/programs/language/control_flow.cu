// One kernel for each shape of barrier, branch and call.
#include "expect.h"

#include <algorithm>

extern __shared__ int cells[];

__device__ int block_size() { return blockDim.x * blockDim.y * blockDim.z; }

__device__ int from_next_thread(int value) {
  cells[rank_in_block()] = value;
  __syncthreads();
  value = cells[(rank_in_block() + 1) % block_size()];
  __syncthreads();
  return value;
}

__global__ void barrier_in_nested_loops(int* out) {
  int value = rank_in_block();
  for (int i = 0; i < block_size() / 16; ++i)
    for (int j = 0; j <= i; ++j) value = from_next_thread(value);
  out[rank_in_grid()] = value;
}

__global__ void barrier_in_both_arms(int* out) {
  int value = rank_in_block();
  if (block_size() == 64) {
    value = from_next_thread(value);
  } else {
    value = from_next_thread(from_next_thread(value)) + 1000;
  }
  out[rank_in_grid()] = value;
}

__global__ void barrier_after_return(int* out) {
  const int t = rank_in_block();
  if (t % 3 == 0) {
    cells[t] = 7 * t;
    return;
  }
  __syncthreads();
  out[rank_in_grid()] = cells[t / 3 * 3];
}

__global__ void threads_leave_a_loop(int* out) {
  const int t = rank_in_block();
  int sum = t;
  for (int round = 0; round < block_size(); ++round) {
    if (t == round) {
      cells[t] = sum;
      out[rank_in_grid()] = sum;
      return;
    }
    __syncthreads();
    if (t == round + 1) sum += cells[round];
  }
}

__global__ void voting_barriers(int* out) {
  const int t = rank_in_block();
  const int count = __syncthreads_count(t % 4 == 1);
  const int all = __syncthreads_and(t >= 0) + 2 * __syncthreads_and(t != 37);
  out[rank_in_grid()] =
      100 * count + 10 * all + __syncthreads_or(t == 37) + 2 * __syncthreads_or(t < 0);
}

__global__ void array_across_barrier(int* out) {
  int table[8] = {};
  char bytes[12];
  const int t = rank_in_block();
  for (int i = 0; i < block_size() / 8; ++i) table[(i + t) % 8] += t, bytes[i] = i + t % 5;
  out[rank_in_grid()] = from_next_thread(0) + table[t % 8] + bytes[t % 8];
}

__global__ void named_barriers(int* out) {
  const int t = rank_in_block();
  if (t < 32) {
    cells[t] = t + 5;
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else if (t < 64) {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[rank_in_grid()] = cells[t - 32];
  }
}

__host__ __device__ int tangled(int t) {
  int steps = 0;
  for (int value = t + 1; value != 1; ++steps) {
    if (steps == 40) return -value;
    if (value % 2 == 0) {
      value /= 2;
      continue;
    }
    for (int k = 0; k < t % 4; ++k)
      if (k + steps == 9) goto done;
    value = 3 * value + 1;
  }
  steps += 500;
done:
  switch (t % 5) {
  case 0:
    steps *= 3;
    [[fallthrough]];
  case 3:
    return steps + 1;
  default:
    return steps;
  }
}
__global__ void divergent_loops(int* out) { out[rank_in_grid()] = tangled(rank_in_block()); }

__host__ __device__ int irreducible(int t) {
  int value = t;
  if (t & 1) goto middle;
  while (value < 300) {
    value += 7;
  middle:
    value = value * 2 + 1;
  }
  return value;
}
__global__ void loop_with_two_entries(int* out) {
  out[rank_in_grid()] = irreducible(rank_in_block());
}

__host__ __device__ int fibonacci(int k) { return k < 2 ? k : fibonacci(k - 1) + fibonacci(k - 2); }
__global__ void recursion(int* out) { out[rank_in_grid()] = fibonacci(rank_in_block() % 12); }

__device__ int rotate(int value, int depth) {
  return depth == 0 ? value : from_next_thread(rotate(value, depth - 1));
}
__global__ void barrier_in_recursion(int* out) {
  out[rank_in_grid()] = rotate(rank_in_block(), block_size() / 16);
}

__device__ int twice_rank(int) { return 2 * rank_in_block(); }
__device__ int negated(int value) { return -value; }
__device__ int (*operations[])(int) = {twice_rank, negated};
__global__ void function_pointers(int* out) {
  out[rank_in_grid()] = operations[rank_in_block() % 2](9);
}

struct Base {
  __device__ virtual int value() const { return 1; }
  __device__ virtual ~Base() {}
};
struct Derived : Base {
  __device__ int value() const override { return rank_in_block(); }
};
__global__ void virtual_calls_and_heap(int* out) {
  const Base* object = rank_in_block() % 2 ? new Derived : new Base;
  out[rank_in_grid()] = object->value();
  delete object;
}

__global__ void spin_lock(int* out) {
  __shared__ int lock, total;
  if (rank_in_block() == 0) lock = total = 0;
  __syncthreads();
  while (atomicCAS(&lock, 0, 1) != 0) {
  }
  total += rank_in_block();
  __threadfence_block();
  atomicExch(&lock, 0);
  __syncthreads();
  out[rank_in_grid()] = total;
}

__global__ void wait_for_later_thread(int* out) {
  volatile int* flags = cells;
  const int t = rank_in_block();
  flags[t] = 0;
  __syncthreads();
  while (t + 1 < block_size() && flags[t + 1] == 0) {
  }
  out[rank_in_grid()] = flags[t] = t + 1 < block_size() ? flags[t + 1] + 1 : 1;
}

// All rows do the same update, which counts once when they run in step.
__global__ void identical_rows(int* out) {
  const int index = blockIdx.x * blockDim.x * blockDim.y * blockDim.z + threadIdx.x;
  for (unsigned k = 0; k < blockDim.x; ++k) out[index] += k;
}

__global__ void wrapping_index(int* out) {
  const unsigned previous = threadIdx.x - 1;
  int* row = out + rank_in_grid() - threadIdx.x;
  const unsigned long long wide = previous;
  if (previous < blockDim.x) row[wide] = 1;
  if (wide >> 31 == 1) row[blockDim.x - 1] = 1;
}

/// A volatile load stays, although nothing uses its value.
__global__ void discards_a_load(int* out) {
  extern __shared__ int cells[];
  const int t = rank_in_block();
  cells[t] = t / 3;
  __syncthreads();
  for (int round = 0; round < t % 3; ++round) {
    [[maybe_unused]] const int unused = static_cast<volatile int*>(cells)[cells[t] + round];
    ++out[rank_in_grid()];
  }
}

int main() {
  EXPECT(discards_a_load, return t % 3);
  EXPECT(barrier_in_nested_loops, return (t + n / 16 * (n / 16 + 1) / 2) % n);
  EXPECT(barrier_in_both_arms, return n == 64 ? (t + 1) % n : (t + 2) % n + 1000);
  EXPECT(barrier_after_return, return t % 3 ? t / 3 * 21 : 0);
  EXPECT(threads_leave_a_loop, return t * (t + 1) / 2);
  EXPECT(voting_barriers, return 25 * n + 11);
  EXPECT(array_across_barrier, return (n + 63) / 64 * t + t % 8 + t % 5);
  EXPECT(named_barriers, return t / 32 == 1 ? t - 27 : 0);
  EXPECT(divergent_loops, return tangled(t));
  EXPECT(loop_with_two_entries, return irreducible(t));
  EXPECT(recursion, return fibonacci(t % 12));
  EXPECT(barrier_in_recursion, return (t + n / 16) % n);
  EXPECT(function_pointers, return t % 2 ? -9 : 2 * t);
  EXPECT(virtual_calls_and_heap, return t % 2 ? t : 1);
  EXPECT(spin_lock, return n * (n - 1) / 2);
  EXPECT(wait_for_later_thread, return n - t);
  expect("identical_rows", identical_rows, dim3(32, 8),
         [](int t, int) { return t < 32 ? 496 : 0; });
  EXPECT(wrapping_index, return 1);
  return verdict();
}
