// Smoke drifts over a square plain, in a wind that moves it at most two cells in a step.
#include <cstdio>
#include <utility>
#include <vector>

constexpr int side = 2048, cells = side * side, steps = 40;

__global__ void start(float* smoke, float* wind) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  smoke[y * side + x] = (x / 5 + y / 7) % 5;
  wind[y * side + x] = (x + 3 * y) % 5 - 2;
}

__global__ void drift(const float* smoke, const float* wind, float* next) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int shift = wind[y * side + x];
  int from_x = min(max(x - shift, 0), side - 1), from_y = min(max(y - shift, 0), side - 1);
  next[y * side + x] = 0.5f * smoke[y * side + x] + 0.5f * smoke[from_y * side + from_x];
}

struct Tally { int thick, alarm; };

__global__ void count_thick(const float* smoke, Tally* tally) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int thick = __syncthreads_count(smoke[y * side + x] > 3.5f);
  if (threadIdx.x > 0 || threadIdx.y > 0) return;
  if (atomicAdd_system(&tally->thick, thick) + thick > cells) tally->alarm = 1;
}

int main() {
  float *smoke, *wind, *next;
  for (float** array : {&smoke, &wind, &next}) cudaMalloc(array, cells * sizeof(float));
  Tally* tally;
  cudaMalloc(&tally, sizeof(Tally));
  cudaMemset(tally, 0, sizeof(Tally));

  dim3 block(32, 8), grid(side / 32, side / 8);
  start<<<grid, block>>>(smoke, wind);
  double exposure = 0;
  for (int step = 0; step < steps; ++step) {
    drift<<<grid, block>>>(smoke, wind, next);
    std::swap(smoke, next);
    count_thick<<<grid, block>>>(smoke, tally);
    static std::vector<float> copy(cells);
    cudaMemcpy(copy.data(), smoke, cells * sizeof(float), cudaMemcpyDeviceToHost);
    exposure += copy[700 * side + 900];
  }

  Tally total;
  cudaMemcpy(&total, tally, sizeof total, cudaMemcpyDeviceToHost);
  std::printf("exposure %.1f, thick cells %d, alarm %d\n", exposure, total.thick, total.alarm);
  return cudaGetLastError() != cudaSuccess;
}
