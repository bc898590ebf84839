// Ways to use managed memory. With an argument, only that one runs; test_pages.py then looks at
// where the pages went.
#include "../compatibility/check.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include <utility>
#include <vector>

constexpr int rows = 256, columns = 1024, n = rows * columns, threads = 256, blocks = n / threads;
constexpr size_t bytes = n * sizeof(float);
constexpr cudaMemLocation host{cudaMemLocationTypeHost, 0}, device{cudaMemLocationTypeDevice, 0};

struct Array {
  explicit Array(size_t size = bytes) { CHECK_CUDA(cudaMallocManaged(&data, size)); }
  Array(const Array&) = delete;
  ~Array() { CHECK_CUDA(cudaFree(data)); }
  operator float*() const { return data; }
  float* data = nullptr;
};

__host__ __device__ float relaxed(const float* a, int i) {
  const int row = i / columns, column = i % columns;
  if (row == 0 || row == rows - 1 || column == 0 || column == columns - 1) return a[i];
  return 0.25f * (a[i - 1] + a[i + 1] + a[i - columns] + a[i + columns]);
}

__global__ void relax(const float* a, float* b, float* residual) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  b[i] = relaxed(a, i);
  if (i % 64 == 1) atomicAdd(residual, fabsf(relaxed(a, i) - a[i]));
}

__global__ void add_one(float* a) { a[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

__global__ void add_table(float* a, const float* table) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  a[i] += table[threadIdx.x * (n / threads)];
}

/// Its address is a number, so nothing is known of what it reaches.
__global__ void add_one_unseen(size_t address) {
  reinterpret_cast<float*>(address ^ 1)[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}

__global__ void add_one_to_column(float* a) { a[threadIdx.x * columns + blockIdx.x] += 1; }

static void check_all(const float* a, float value) {
  CHECK_CUDA(cudaDeviceSynchronize());
  for (int i = 0; i < n; ++i) CHECK(a[i] == value);
}

/// The host starts it, reads a residual after each step, and reads everything at the end.
static void laplace() {
  const Array first, second, residual(sizeof(float));
  float *a = first, *b = second;
  for (int i = 0; i < n; ++i) a[i] = (i / columns / 11 ^ i % columns / 13) % 2;
  std::vector<float> old(a, a + n), fresh(n);
  for (int step = 0; step < 4; ++step, std::swap(a, b), old.swap(fresh)) {
    *residual = 0;
    relax<<<blocks, threads>>>(a, b, residual);
    CHECK_CUDA(cudaDeviceSynchronize());
    // Sums of few bits are exact in any order.
    float sum = 0;
    for (int i = 0; i < n; ++i) fresh[i] = relaxed(old.data(), i);
    for (int i = 1; i < n; i += 64) sum += fabsf(fresh[i] - old[i]);
    CHECK(*residual == sum);
  }
  CHECK(memcmp(a, old.data(), bytes) == 0);
}

static void table() {
  const Array a, table;
  CHECK_CUDA(cudaMemset(a, 0, bytes));
  for (int i = 0; i < n; ++i) table[i] = 2;
  for (int step = 0; step < 3; ++step) add_table<<<blocks, threads>>>(a, table);
  check_all(a, 6);
}

static void copies() {
  const Array a, b;
  std::vector<float> own(n, 4);
  CHECK_CUDA(cudaMemcpy(a, own.data(), bytes, cudaMemcpyHostToDevice));
  add_one<<<blocks, threads>>>(a);
  CHECK_CUDA(cudaMemcpyAsync(b, a, bytes, cudaMemcpyDefault));
  CHECK_CUDA(cudaMemsetAsync(a, 0, bytes));
  add_one<<<blocks, threads>>>(a);
  add_one<<<blocks, threads>>>(b);
  CHECK_CUDA(cudaMemcpy(own.data(), b + 1, bytes - sizeof(float), cudaMemcpyDeviceToHost));
  CHECK(own[0] == 6 && own[n - 2] == 6 && own[n - 1] == 4);
  check_all(a, 1);
}

static void other_copies() {
  constexpr size_t pitch = columns * sizeof(float);
  const Array a, b;
  float* plain = nullptr;
  CHECK_CUDA(cudaMalloc(&plain, bytes));
  CHECK_CUDA(cudaMemset2D(a, pitch, 0, pitch, rows));
  add_one<<<blocks, threads>>>(a);
  CHECK_CUDA(cudaMemcpy(plain, a, bytes, cudaMemcpyDefault));
  add_one<<<blocks, threads>>>(plain);
  CHECK_CUDA(cudaMemcpy(b, plain, bytes, cudaMemcpyDefault));
  CHECK_CUDA(cudaMemcpy2D(a, pitch, b + 1, pitch, 8, rows, cudaMemcpyDefault));
  CHECK_CUDA(cudaMemset2D(a + 2, pitch, 0, 4, rows));
  CHECK_CUDA(cudaMemcpy2D(b, pitch, plain, pitch, 8, rows, cudaMemcpyDefault));
  check_all(b, 2);
  for (int i = 0; i < n; ++i) CHECK(a[i] == (i % columns < 2 ? 2 : i % columns > 2));
  CHECK_CUDA(cudaFree(plain));
}

static void hints() {
  const Array a;
  for (int i = 0; i < n; ++i) a[i] = 1;
  for (int round = 1; round <= 2; ++round) {
    CHECK_CUDA(cudaMemPrefetchAsync(a, bytes, device, 0));
    add_one<<<blocks, threads>>>(a);
    CHECK_CUDA(cudaMemPrefetchAsync(a, bytes, host, 0));
    check_all(a, 1 + round);
  }
  CHECK(cudaMemPrefetchAsync(a + 1, bytes, host, 0) == cudaErrorInvalidValue);
  CHECK(cudaMemPrefetchAsync(a, bytes, host, 1) == cudaErrorInvalidValue);
  CHECK(cudaMemPrefetchAsync(a, bytes, {cudaMemLocationTypeDevice, 99}, 0) != cudaSuccess);
  CHECK(cudaMemAdvise(a, bytes, cudaMemoryAdvise(0), host) == cudaErrorInvalidValue);
  cudaGetLastError();
}

static void on_host() {
  const Array a;
  for (int i = 0; i < n; ++i) a[i] = 1;
  CHECK_CUDA(cudaMemAdvise(a, bytes, cudaMemAdviseSetPreferredLocation, host));
  CHECK_CUDA(cudaMemAdvise(a, bytes, cudaMemAdviseSetAccessedBy, device));
  add_one<<<blocks, threads>>>(a);
  check_all(a, 2);
}

static void unseen() {
  const Array a;
  CHECK_CUDA(cudaMemset(a, 0, bytes));
  add_one<<<blocks, threads>>>(a);
  add_one_unseen<<<blocks, threads>>>(reinterpret_cast<size_t>(a.data) ^ 1);
  add_one<<<blocks, threads>>>(a);
  check_all(a, 3);
}

static void shared_pages() {
  const Array a;
  FILE* const file = tmpfile();
  CHECK_CUDA(cudaMemset(a, 0, bytes));
  for (int step = 0; step < 2; ++step) add_one_to_column<<<columns, rows>>>(a);
  CHECK_CUDA(cudaDeviceSynchronize());
  CHECK(write(fileno(file), a, bytes) == bytes);
  add_one<<<blocks, threads>>>(a);
  CHECK_CUDA(cudaDeviceSynchronize());
  rewind(file);
  CHECK(fread(a, 1, bytes, file) == bytes);
  add_one<<<blocks, threads>>>(a);
  check_all(a, 3);
}

int main(int argc, char** argv) {
  const std::pair<const char*, void (*)()> ways[] = {
      {"laplace", laplace}, {"table", table},
      {"copies", copies},   {"other_copies", other_copies},
      {"hints", hints},     {"on_host", on_host},
      {"unseen", unseen},   {"shared_pages", shared_pages}};
  for (const auto& [name, run] : ways)
    if (argc == 1 || strcmp(argv[1], name) == 0) run();
  CHECK_CUDA(cudaGetLastError());
  puts("PASS");
}
