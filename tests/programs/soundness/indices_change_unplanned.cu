// An index list that changes while work goes directly to the first device is read anew afterwards.
#include "../compatibility/check.h"

#include <unistd.h>
#include <vector>

constexpr int n = 1 << 15;

__global__ void hold(volatile int* go) {
  while (!*go) {
  }
}

__global__ void gather(const int* index, const int* in, int* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[index[i]];
}

int main() {
  alarm(120);
  static Results<int, n> index, in, out;
  int *go = nullptr, *orders = nullptr;
  CHECK_CUDA(cudaHostAlloc(&go, sizeof(int), cudaHostAllocMapped));
  CHECK_CUDA(cudaMallocHost(&orders, 2 * n * sizeof(int)));
  for (int i = 0; i < n; ++i) orders[i] = i, orders[n + i] = n - 1 - i;
  const auto upload = [](int* to, const int* from) {
    CHECK_CUDA(cudaMemcpyAsync(to, from, n * sizeof(int), cudaMemcpyDefault));
  };
  const auto run = [] { gather<<<n / 256, 256>>>(index.device, in.device, out.device); };
  upload(index.device, orders), upload(in.device, orders);
  run();

  *go = 0;
  hold<<<1, 1>>>(go);
  upload(index.device, orders + n);
  run();
  *static_cast<volatile int*>(go) = 1;
  CHECK_CUDA(cudaDeviceSynchronize());
  upload(in.device, orders + n);
  run();
  const int* const got = out.fetch();
  for (int i = 0; i < n; ++i) CHECK(got[i] == i);
  puts("PASS");
}
