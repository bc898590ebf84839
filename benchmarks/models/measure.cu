// Prints how many nanoseconds each kernel's footprint and work functions take, for an eighth of a
// large grid. The kernels are never launched.
#include <mekong/kernel_model.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#define GLOBAL(axis) (blockIdx.axis * blockDim.axis + threadIdx.axis)

__global__ void saxpy(const float* in, float* out, int n) {
  const int i = GLOBAL(x);
  if (i < n) out[i] += 2 * in[i];
}

__global__ void grid_stride(const float* in, float* out, int n) {
  for (int i = GLOBAL(x); i < n; i += blockDim.x * gridDim.x) out[i] = in[i];
}

__global__ void heat(const float* in, float* out, int n) {
  const int x = GLOBAL(x), y = GLOBAL(y), i = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
    out[i] = in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n];
}

__global__ void clamped_blur(const float* in, float* out, int n) {
  const int x = GLOBAL(x), y = GLOBAL(y);
  if (x >= n || y >= n) return;
  float sum = 0;
  for (int dy = -2; dy <= 2; ++dy)
    for (int dx = -2; dx <= 2; ++dx)
      sum += in[min(max(y + dy, 0), n - 1) * n + min(max(x + dx, 0), n - 1)];
  out[y * n + x] = sum;
}

__global__ void tiled_product(const float* in, float* out, int n) {
  __shared__ float a[16][16], b[16][16];
  const int tx = threadIdx.x, ty = threadIdx.y;
  const int column = blockIdx.x * 16 + tx, row = blockIdx.y * 16 + ty;
  float sum = 0;
  for (int tile = 0; tile < n; tile += 16) {
    a[ty][tx] = row < n && tile + tx < n ? in[row * n + tile + tx] : 0;
    b[ty][tx] = column < n && tile + ty < n ? in[(tile + ty) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += a[ty][k] * b[k][tx];
    __syncthreads();
  }
  if (row < n && column < n) out[row * n + column] = sum;
}

__global__ void triangular_product(const float* in, float* out, int n) {
  const int j = GLOBAL(x), i = GLOBAL(y);
  if (i >= n || j > i) return;
  float sum = 0;
  for (int k = j; k <= i; ++k) sum += in[i * n + k] * in[k * n + j];
  out[i * n + j] = sum;
}

namespace {

struct IdleSink : mekong::FootprintSink {
  bool touch(unsigned, bool, long long, const mekong::Repeat*, unsigned) override { return true; }
  void touch_anywhere(unsigned) override {}
  bool value_range(unsigned, long long&, long long&) override { return false; }
};

template <class Call>
double nanoseconds(Call call) {
  constexpr int calls = 20;
  std::chrono::duration<double, std::nano> best = std::chrono::seconds(1);
  for (int round = 0; round < 50; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int index = 0; index < calls; ++index) call();
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count() / calls;
}

const mekong::KernelModel* models;
unsigned model_count;

} // namespace

// Takes the place of the runtime's own, to see the models.
extern "C" void mekongRegisterModels(const mekong::KernelModel* added, unsigned count) {
  models = added;
  model_count = count;
}

int main() {
  const int n = 4090;
  const void* const pointer = &n;
  const void* const arguments[] = {&pointer, &pointer, &n};
  const mekong::FootprintQuery query{
      {{0, 96, 0}, {256, 128, 1}, {256, 256, 1}}, {16, 16, 1}, arguments};
  IdleSink sink;
  for (const mekong::KernelModel* model = models; model != models + model_count; ++model)
    std::printf("%s %.0f %.0f\n", model->name, nanoseconds([&] { model->footprint(query, sink); }),
                model->work ? nanoseconds([&] { model->work(query); }) : 0);
}
