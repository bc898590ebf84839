// Kernels whose work is uneven over the grid. The heavy part of each touches `out` once.
#include "cases.cuh"

#define HEAVY(index)                                                                               \
  out[index] = in[index] * 3 + in[(index) + 1] / (k | 1) + in[(index) + 2] / (n | 1)

WORK_CASE(guarded_square, 2) {
  const int x = GLOBAL(x), y = GLOBAL(y);
  if (x < n && y < n) HEAVY(y * n + x);
}

WORK_CASE(lower_triangle, 2) {
  const int j = GLOBAL(x), i = GLOBAL(y);
  if (i < n && j <= i) HEAVY(i * n + j);
}

WORK_CASE(trailing_upper_triangle, 2) {
  const unsigned j = GLOBAL(x), i = GLOBAL(y);
  if (i <= k || j >= n) return;
  if (j < i) return;
  HEAVY(i * n + j);
}

WORK_CASE(growing_loop, 1) {
  const int i = GLOBAL(x);
  if (i < n)
    for (int j = 0; j < i; ++j) HEAVY(j);
}

WORK_CASE(shrinking_loop_by_twos, 1) {
  for (int j = GLOBAL(x) + 1; j < n; j += 2) HEAVY(j);
}

WORK_CASE(tetrahedron, 2) {
  const int j = GLOBAL(x), i = GLOBAL(y);
  if (i < n && j <= i)
    for (int p = 0; p < j; ++p) HEAVY(p);
}

WORK_CASE(nested_loops, 1) {
  const int i = GLOBAL(x);
  if (i >= n) return;
  for (int j = 0; j < i; ++j)
    for (int p = j; p < i; ++p) HEAVY(p);
}

WORK_CASE(striding, 1) {
  for (int i = GLOBAL(x); i < n * m; i += STRIDE(x)) HEAVY(i);
}

WORK_CASE(striding_once_or_twice, 1) {
  for (size_t i = GLOBAL(x); i < n + n / 2; i += STRIDE(x)) HEAVY(i);
}

WORK_CASE(block_per_triangle_row, 1) {
  const int row = t.block_index.x * t.block_size.x;
  for (int j = t.thread_index.x; j <= row; j += t.block_size.x) HEAVY(j);
}

WORK_CASE(triangle_of_tiles, 2) {
  if (t.block_index.x <= t.block_index.y)
    for (int p = 0; p < m; ++p) HEAVY(p);
}

WORK_CASE(triangle_in_tiles, 2) {
  const int j = t.block_index.x * 4 + t.thread_index.x, i = t.block_index.y * 4 + t.thread_index.y;
  if (i < n && j <= i) HEAVY(i * n + j);
}

WORK_CASE(flattened_triangle, 1) {
  const int i = GLOBAL(x), row = i / (2 * m), column = i % (2 * m);
  if (column <= row) HEAVY(i);
}

WORK_CASE(chunks, 1) {
  const int begin = GLOBAL(x) * m, end = min(begin + m, n * m / 2);
  for (int i = begin; i < end; ++i) HEAVY(i);
}

WORK_CASE(chosen_by_argument, 1) {
  const int i = GLOBAL(x);
  if (k > 3 ? i < n / 2 : i >= n / 2)
    for (int p = 0; p < m; ++p) HEAVY(p);
}

WORK_CASE(trips_from_data, 1) {
  const int i = GLOBAL(x);
  if (i < n / 2)
    for (int p = 0; p < in[0] + 16; ++p) HEAVY(p);
}

WORK_CASE(two_trips_of_size_t, 1) {
  for (int v = GLOBAL(x); v < n * m; v += STRIDE(x)) {
    const size_t x = k + v % m, y = k + v / m;
    for (size_t j = y; j <= y + 1; ++j)
      for (size_t i = x; i <= x + 1; ++i) HEAVY(j * n + i);
  }
}

WORK_CASE(interior_of_flat_volume, 1) {
  const int i = GLOBAL(x), x = i % k, y = i / k % m;
  if (i < n && x > 0 && y > 0) HEAVY(i);
}

WORK_CASE(doubling_stride, 1) {
  for (int stride = max(m - 6, 1); stride < 32; stride *= 2) HEAVY(GLOBAL(x) + stride);
}

WORK_CASE(halving_stride, 1) {
  for (int stride = min(n, 128); stride > 0; stride >>= 1) HEAVY(GLOBAL(x) + stride);
}

__global__ void sums_in_last_block(int* in, int* out, int, int, int) {
  __shared__ bool is_last;
  out[1 + blockIdx.x] = in[blockIdx.x];
  __threadfence();
  if (threadIdx.x == 0) is_last = atomicAdd(out, 1) == gridDim.x - 1;
  __syncthreads();
  bool has_sum = false;
  if (is_last) {
    for (unsigned block = threadIdx.x; block < gridDim.x; block += blockDim.x) in[threadIdx.x] += out[1 + block];
    has_sum = true;
  }
  __syncthreads();
  if (has_sum)
    for (unsigned block = threadIdx.x; block < gridDim.x; block += blockDim.x) out[1 + block] = 0;
}

const void* mekc::tests::last_block_kernel() { return reinterpret_cast<const void*>(sums_in_last_block); }
