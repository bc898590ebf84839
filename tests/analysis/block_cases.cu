// The loops and guards of reductions, scans and searches. Each `STEP` touches `out` `m` times, so the
// work that a greater `m` adds tells how often the count takes it to run.
#include "cases.cuh"

#define BLOCK_CASE(name) CASE_IN(mekc::tests::block_cases(), name, 1, superset)
#define STEP                                                                                       \
  for (int p = 0; p < m; ++p) out[p] = 1
#define TID (t.thread_index.x)
#define RANK (t.thread_index.y * t.block_size.x + t.thread_index.x)
#define THREADS (t.block_size.x * t.block_size.y)

static __host__ __device__ unsigned lane_of(const Thread& t) {
#ifdef __CUDA_ARCH__
  unsigned lane;
  asm("mov.u32 %0, %laneid;" : "=r"(lane));
  return lane;
#else
  return RANK % 32;
#endif
}

// The others are measured against this one.
BLOCK_CASE(every_thread) { STEP; }

BLOCK_CASE(halving_from_block_size) {
  for (unsigned s = t.block_size.x / 2; s > 0; s >>= 1) STEP;
}

BLOCK_CASE(doubling_to_argument) {
  for (int s = 1; s < n; s *= 2) STEP;
}

BLOCK_CASE(tripling) {
  for (int s = k; s <= n; s *= 3) STEP;
}

BLOCK_CASE(shift_of_counter) {
  for (int level = 0; (1 << level) < n; ++level) STEP;
}

BLOCK_CASE(tested_at_end) {
  int s = 64;
  do STEP;
  while ((s <<= 1) < THREADS);
}

BLOCK_CASE(doubling_to_own_limit) {
  for (unsigned s = 1; s <= TID; s *= 2) STEP;
}

BLOCK_CASE(bits_from_top) {
  for (unsigned bit = 1U << 31; bit != 0; bit >>= 1) STEP;
}

BLOCK_CASE(bits_from_bottom) {
  for (unsigned bit = 1; bit != 0; bit <<= 1) STEP;
}

BLOCK_CASE(digits_of_own_number) {
  for (int rest = GLOBAL(x); rest > 0; rest /= 10) STEP;
}

BLOCK_CASE(tree_sum) {
  for (unsigned s = THREADS / 2; s > 0; s /= 2)
    if (RANK < s) STEP;
}

BLOCK_CASE(tree_down_to_warp) {
  for (unsigned s = THREADS / 2; s > 32; s >>= 1)
    if (RANK < s) STEP;
}

BLOCK_CASE(interleaved_tree) {
  for (unsigned s = 1; s < t.block_size.x; s *= 2)
    if (TID % (2 * s) == 0) STEP;
}

BLOCK_CASE(masked_tree) {
  for (unsigned s = 1; s < t.block_size.x; s *= 2)
    if ((TID & (2 * s - 1)) == 0) STEP;
}

BLOCK_CASE(strided_tree) {
  for (unsigned s = 1; s < t.block_size.x; s *= 2)
    if (2 * s * TID < t.block_size.x) STEP;
}

BLOCK_CASE(inclusive_scan) {
  for (unsigned s = 1; s < THREADS; s <<= 1)
    if (RANK >= s) STEP;
}

BLOCK_CASE(up_and_down) {
  int s = 1;
  for (; s < n; s *= 2) STEP;
  if (s > 0)
    for (int d = n / 2; d > 0; d /= 2)
      if (TID < d) STEP;
}

BLOCK_CASE(bitonic_stages) {
  for (unsigned size = 2; size <= THREADS; size <<= 1)
    for (unsigned s = size / 2; s > 0; s >>= 1) STEP;
}

BLOCK_CASE(loop_within_stage) {
  for (int s = n / 2; s > 0; s /= 2)
    for (int i = TID; i < s; i += t.block_size.x) STEP;
}

BLOCK_CASE(first_lane) {
  if (lane_of(t) == 0) STEP;
}

BLOCK_CASE(first_lane_by_rank) {
  if (RANK % 32 == 0) STEP;
}

BLOCK_CASE(tree_in_first_warp) {
  const int lane = RANK % 32, warps = THREADS / 32;
  if (RANK / 32 == 0)
    for (int s = 1; s < warps; s *= 2)
      if (lane + s < 32 && lane % (2 * s) == 0) STEP;
}

BLOCK_CASE(first_rows) {
  if (t.thread_index.y * t.block_size.x / 32 == 0) STEP;
}

BLOCK_CASE(capped_striding) {
  for (int i = GLOBAL(x), turn = 0; i < n * 8 && turn < 3; i += STRIDE(x), ++turn) STEP;
}

// No input is negative, so these run to their limits.
BLOCK_CASE(data_or_constant_limit) {
  int turn = 0;
  do {
    STEP;
    if (in[turn] < 0) break;
  } while (++turn != 5);
}

BLOCK_CASE(data_or_argument_limit) {
  for (int turn = 0; turn != k && in[turn] >= 0; ++turn) STEP;
}

BLOCK_CASE(binary_search) {
  for (int low = 0, high = n; low < high;) {
    const int middle = low + (high - low) / 2;
    STEP;
    if (in[middle] < 0)
      low = middle + 1;
    else
      high = middle;
  }
}

#define LEVEL(s)                                                                                   \
  if (threadIdx.x < (s)) sums[threadIdx.x] += sums[threadIdx.x + (s)];                             \
  __syncthreads()

__global__ void unrolled_tree(int* in, int* out, int, int, int) {
  __shared__ int sums[256];
  sums[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  LEVEL(128);
  LEVEL(64);
  LEVEL(32);
  LEVEL(16);
  LEVEL(8);
  LEVEL(4);
  LEVEL(2);
  LEVEL(1);
  if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

__global__ void short_lengths(int* in, int* out, int, int, int) {
  const int length = reinterpret_cast<const unsigned short*>(in)[threadIdx.x];
  for (int i = 0; i < length; ++i) out[i] = 1;
  for (int i = 0; i < 0x7fffffff && in[i] != 0; ++i) out[i] = 2;
}

const void* mekc::tests::unrolled_tree_kernel() { return reinterpret_cast<const void*>(unrolled_tree); }
const void* mekc::tests::short_lengths_kernel() { return reinterpret_cast<const void*>(short_lengths); }
