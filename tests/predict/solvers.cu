// Steps of applications, for the scheduler's choices. Usage: solvers NAME SIDE STEPS
#include <cassert>
#include <cstdlib>
#include <string>
#include <utility>

__constant__ int directions[3] = {-1, 0, 1};

/// Leaves the border as it is.
__global__ void laplace(const float* in, float* out, int side) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= side - 1 || y >= side - 1) return;
  const int at = y * side + x;
  out[at] = 4 * in[at] - in[at - 1] - in[at + 1] - in[at - side] - in[at + side];
}

/// With a capped grid, each block reads from all over the array.
__global__ void sum_squares(const float* in, float* sum, int count) {
  float own = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    own += in[i] * in[i];
  if (threadIdx.x == 0) atomicAdd(sum, own);
}

/// Only the table's values bound its reads.
__global__ void stream(const float* in, float* out, int side) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= side || y >= side) return;
  float sum = 0;
  for (int q = 0; q < 3; ++q)
    sum += in[(y + directions[q] + side) % side * side + (x + directions[2 - q] + side) % side];
  out[y * side + x] = sum;
}

/// Its footprint is all of `in`, for every block.
__global__ void shuffle(const float* in, float* out, int side) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < side && y < side) out[y * side + x] = in[(x + y) % side * side + (x + 2 * y) % side];
}

int main(int, char** argv) {
  const std::string name = argv[1];
  const int side = std::atoi(argv[2]), steps = std::atoi(argv[3]);
  const size_t bytes = sizeof(float) * side * side;
  const dim3 block(32, 8), grid((side + 31) / 32, (side + 7) / 8);
  float *in, *out, *sum;
  cudaMalloc(&in, bytes);
  cudaMalloc(&out, bytes);
  cudaMalloc(&sum, sizeof(float));
  for (int step = 0; step < steps; ++step) {
    if (name == "shuffle") shuffle<<<grid, block>>>(in, out, side);
    if (name == "stream") stream<<<grid, block>>>(in, out, side);
    if (name == "capped_sum" || name == "assert") laplace<<<grid, block>>>(in, out, side);
    if (name == "capped_sum") sum_squares<<<1024, 256>>>(out, sum, side * side);
    if (name == "scratch") {
      float* scratch;
      cudaMalloc(&scratch, bytes);
      laplace<<<grid, block>>>(in, scratch, side);
      laplace<<<grid, block>>>(scratch, out, side);
      cudaFree(scratch);
    }
    std::swap(in, out);
  }
  assert(name != "assert");
  return cudaDeviceSynchronize() != cudaSuccess;
}
