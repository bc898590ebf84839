// Index lists, tables of pointers and retry loops move only what they touch.
// expect: split
// traffic on 4 devices: uploaded=2097152 extra=64
// Extra: each device reads one element beyond each end of its part, and sends two totals.
#include "../compatibility/check.h"

#include <vector>

constexpr int threads = 256, n = 1 << 17, blocks = n / threads;

struct Fields {
  int* of[2];
};

__device__ int site() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int add(int a, int b) { return a + b; }
__device__ int apply(int (*operation)(int, int), int a, int b) { return operation(a, b); }

template <class Update>
__device__ void update_atomically(float* address, Update update) {
  int* const bits = reinterpret_cast<int*>(address);
  int old = *bits, assumed;
  do {
    assumed = old;
    old = atomicCAS(bits, assumed, __float_as_int(update(__int_as_float(assumed))));
  } while (assumed != old);
}

__global__ void number(Fields fields, int count) {
  for (int field = 0; field < count; ++field) fields.of[field][site()] = site() % 1000 + field;
}

// The list wraps around, points into both halves of `values`, and is padded with -1.
__global__ void gather(const int* list, const int* values, int* out, int width) {
  int sum = 0;
  for (int slot = 0; slot < width; ++slot)
    if (const int at = list[slot * n + site()]; at != -1) sum = apply(add, sum, values[at]);
  out[site()] = sum;
}

__global__ void summarise(const int* in, float* totals) {
  if (threadIdx.x != 0) return;
  const float value = in[site()];
  update_atomically(totals, [=](float old) { return old + value; });
  update_atomically(totals + 1, [=](float old) { return fmaxf(old, value); });
}

int main() {
  constexpr int width = 4;
  std::vector<int> list(width * n, -1), sums(n);
  for (int i = 0; i < n; ++i) {
    list[i] = (i + n - 1) % n;
    list[n + i] = n + (i + 1) % n;
    if (i % 3 == 0) list[2 * n + i] = i;
  }
  int *device_list = nullptr, *values = nullptr, *out = nullptr;
  float *device_totals = nullptr, totals[2] = {}, total = 0, peak = 0;
  cudaMalloc(&device_list, width * n * sizeof(int));
  cudaMalloc(&values, 2 * n * sizeof(int));
  cudaMalloc(&out, n * sizeof(int));
  cudaMalloc(&device_totals, sizeof totals);
  cudaMemset(device_totals, 0, sizeof totals);
  cudaMemcpy(device_list, list.data(), width * n * sizeof(int), cudaMemcpyHostToDevice);

  number<<<blocks, threads>>>({{values, values + n}}, 2);
  gather<<<blocks, threads>>>(device_list, values, out, width);
  summarise<<<blocks, threads>>>(out, device_totals);
  cudaMemcpy(sums.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost);
  cudaMemcpy(totals, device_totals, sizeof totals, cudaMemcpyDeviceToHost);
  for (int i = 0; i < n; ++i) {
    int sum = 0;
    for (int slot = 0; slot < width; ++slot)
      if (const int at = list[slot * n + i]; at != -1) sum += at % n % 1000 + at / n;
    CHECK(sums[i] == sum);
    if (i % threads == 0) total += sum, peak = fmaxf(peak, sum);
  }
  CHECK(totals[0] == total && totals[1] == peak);
  puts("PASS");
}
