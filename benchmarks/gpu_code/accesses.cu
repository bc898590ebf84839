// Kernels whose speed rests on how they access memory.
#include <mma.h>

__global__ void copy_quads(const float4* __restrict__ in, float4* __restrict__ out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i];
}

__global__ void stage_pairs(const double2* in, double2* out) {
  __shared__ double2 tile[256];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x] = in[i];
  __syncthreads();
  out[i] = tile[255 - threadIdx.x];
}

__global__ void sum_quads(const float4* in, float* out, int count) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const float4 quad = __ldg(in + i);
    sum += quad.x + quad.y + quad.z + quad.w;
  }
  atomicAdd(out, sum);
}

__global__ void claim(int* slots, const int* keys) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int slot = keys[i]; atomicCAS(slots + slot, -1, i) != -1;) ++slot;
}

__global__ void sparse_product(const int* __restrict__ rows, const int* __restrict__ columns,
                               const double* __restrict__ values, const double* __restrict__ x,
                               double* __restrict__ y) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  double sum = 0;
  for (int at = rows[row]; at < rows[row + 1]; ++at) sum += values[at] * x[columns[at]];
  y[row] = sum;
}

__global__ void tensor_product(const half* a, const half* b, float* c, int size) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  for (int k = 0; k < size; k += 16) {
    load_matrix_sync(left, a + blockIdx.y * 16 * size + k, size);
    load_matrix_sync(right, b + blockIdx.x * 16 * size + k, size);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(c + blockIdx.y * 16 * size + blockIdx.x * 16, sum, size, mem_row_major);
}
