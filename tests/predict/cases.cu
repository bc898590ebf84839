// Programs whose simulated time can be worked out by hand. Usage: cases NAME COUNT
// Each has arrays of COUNT floats, and most profile ten steps.
#include <cuda_profiler_api.h>

#include <cstdlib>
#include <string>
#include <utility>

__global__ void twice(const float* in, float* out) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  out[i] = 2 * in[i];
}

/// Every block reads from all over the array, so no cut can avoid an exchange.
__global__ void transpose(const float* in, float* out) {
  out[size_t(blockIdx.x) * blockDim.x + threadIdx.x] =
      in[size_t(threadIdx.x) * gridDim.x + blockIdx.x];
}

/// Every block reads the same 65,536 values.
__global__ void spread(const float* in, float* out) {
  float sum = 0;
  for (int j = 0; j < 256; ++j) sum += in[256 * j + threadIdx.x];
  out[size_t(blockIdx.x) * blockDim.x + threadIdx.x] = sum;
}

__global__ void number(int* counter, float* out) {
  out[blockIdx.x * blockDim.x + threadIdx.x] = atomicAdd_system(counter, 1);
}

/// Each block draws a ticket.
__global__ void draw(int* counter, float* out) {
  __shared__ int ticket;
  if (threadIdx.x == 0) ticket = atomicAdd(counter, 1);
  __syncthreads();
  out[blockIdx.x * blockDim.x + threadIdx.x] = ticket;
}

/// Each step leaves out one more row, so no launch is like another.
__global__ void eliminate(float* matrix, int step) {
  const int row = blockIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  const int width = gridDim.x * blockDim.x;
  if (row > step) matrix[row * width + column] -= matrix[step * width + column];
}

__global__ void answer(int* steps) { *steps = 7; }

__global__ void residual(const float* in, float* norm) {
  atomicAdd(norm, in[size_t(blockIdx.x) * blockDim.x + threadIdx.x]);
}

__global__ void iterate(float* values, int rounds) {
  float& value = values[size_t(blockIdx.x) * blockDim.x + threadIdx.x];
  float next = value;
  for (int round = 0; round < rounds; ++round) next = next * next + 0.1F;
  value = next;
}

/// Takes `steps` of two launches, unless it converges.
void solve(float* in, float* out, size_t count, int steps) {
  float *norm, found = 1;
  cudaMalloc(&norm, sizeof(float));
  transpose<<<count / 256, 256>>>(in, out);
  for (int step = 0; step < steps && found > 1e-6F; ++step) {
    twice<<<count / 256, 256>>>(in, out);
    residual<<<count / 256, 256>>>(out, norm);
    cudaMemcpy(&found, norm, sizeof found, cudaMemcpyDeviceToHost);
  }
}

int main(int, char** argv) {
  const std::string name = argv[1];
  const size_t count = std::atoll(argv[2]);
  float *in, *out;
  int* counter;
  cudaMalloc(&in, count * sizeof(float));
  cudaMalloc(&out, count * sizeof(float));
  cudaMalloc(&counter, sizeof(int));
  if (name == "solve" || name == "solve_long") {
    solve(in, out, count, name == "solve" ? 20 : 5000);
    return 0;
  }
  if (name == "phases") {
    for (int step = 0; step < 20; ++step) twice<<<count / 256, 256>>>(in, out);
    for (int step = 0; step < 6000; ++step) twice<<<16, 256>>>(in, out);
    for (int step = 0; step < 200; ++step) twice<<<count / 256, 256>>>(in, out);
    return 0;
  }
  if (name == "eliminate") {
    const unsigned rows = count / 256;
    for (unsigned step = 0; step < rows; ++step) eliminate<<<dim3(1, rows), 256>>>(in, step);
    return 0;
  }
  if (name == "alternate") {
    // Only every other step is the same, and `twice` comes at two places in each.
    for (int step = 0; step < 100; ++step) {
      twice<<<count / 256, 256>>>(in, out);
      for (int pass = 0; pass < 4; ++pass) twice<<<count / 256 - 1 - pass, 256>>>(out, in);
      twice<<<count / 256, 256>>>(in, out);
      transpose<<<count / 256 - 8 - step % 2, 256>>>(out, in);
      if (step % 5 == 0) residual<<<count / 256, 256>>>(out, reinterpret_cast<float*>(counter));
    }
    return 0;
  }
  if (name == "after_warming_up") {
    for (int step = 0; step < 3; ++step)
      for (int pass = 0; pass < 5; ++pass) spread<<<count / 256 - pass, 256>>>(in, out);
    for (int step = 0; step < 40; ++step) {
      twice<<<count / 256, 256>>>(in, out);
      eliminate<<<dim3(1, count / 256), 256>>>(in, step);
    }
    return 0;
  }
  if (name == "one_long_launch") {
    for (const int rounds : {1, 10'000'000}) iterate<<<count / 256, 256>>>(in, rounds);
    return 0;
  }
  if (name == "with_one_thread") {
    for (int step = 0; step < 2000; ++step) {
      twice<<<count / 256, 256>>>(in, out);
      answer<<<1, 1>>>(counter);
    }
    return 0;
  }
  if (name == "ask") {
    int steps = 0;
    answer<<<1, 1>>>(counter);
    cudaMemcpy(&steps, counter, sizeof steps, cudaMemcpyDeviceToHost);
    while (steps-- > 0) twice<<<count / 256, 256>>>(in, out);
    return cudaDeviceSynchronize() != cudaSuccess;
  }
  void* host = std::malloc(name == "pageable" ? count * sizeof(float) : 0);
  if (name == "pinned") cudaMallocHost(&host, count * sizeof(float));
  if (name == "zero_copy") cudaMallocHost(&in, count * sizeof(float));
  for (int step = -4; step < 10; ++step) {
    if (step == 0) cudaProfilerStart();
    if (name == "pageable" || name == "pinned")
      cudaMemcpy(in, host, count * sizeof(float), cudaMemcpyHostToDevice);
    if (name == "twice" || name == "pageable" || name == "pinned" || name == "zero_copy")
      twice<<<count / 256, 256>>>(in, out);
    if (name == "transpose") transpose<<<count / 256, 256>>>(in, out);
    if (name == "spread") spread<<<count / 256, 256>>>(in, out);
    if (name == "number") number<<<count / 256, 256>>>(counter, out);
    if (name == "draw") draw<<<count / 256, 256>>>(counter, out);
    std::swap(in, out);
  }
  cudaProfilerStop();
  return cudaDeviceSynchronize() != cudaSuccess || name == "fail";
}
