// Blocks talk through memory that a twin also reaches in a way that leads to its own device's copy.
#include "../language/expect.h"

constexpr int blocks = 32, threads = 64, count = blocks * threads;

__device__ int even, odd, variable[2];

__global__ void through_table(int* out, int start) {
  int* const counters[] = {&even, &odd, &even};
  out[rank_in_grid()] = atomicAdd(counters[rank_in_grid() % 3], 1);
  if (start < 0) even = odd = start;
}
__global__ void compares(int* counter, int* out) {
  out[rank_in_grid()] = atomicAdd(counter, 1) >= 0 && counter == variable;
}
__global__ void fills(int* out) { out[rank_in_grid()] = 1; }
__global__ void beside_texels(cudaTextureObject_t texture, int* counter, int* out) {
  out[atomicAdd(counter, 1)] = tex1Dfetch<int>(texture, count - 1 - rank_in_grid());
}

void expect_ones(const char* what, const int* out) {
  if (download(what, out, count) != std::vector<int>(count, 1))
    std::printf("FAIL %s\n", what), ++failures;
}

int main() {
  int* const out = zeroed<int>(count);
  through_table<<<blocks, threads>>>(out, 0);
  int evens = 0, odds = 0;
  cudaMemcpyFromSymbol(&evens, even, sizeof evens);
  cudaMemcpyFromSymbol(&odds, odd, sizeof odds);
  if (evens + odds != count) std::printf("FAIL a table: %d\n", evens + odds), ++failures;

  int* address = nullptr;
  cudaGetSymbolAddress(reinterpret_cast<void**>(&address), variable);
  compares<<<blocks, threads>>>(address, out);
  expect_ones("an argument beside its variable", out);

  int* const texels = zeroed<int>(count + 1);
  fills<<<blocks, threads>>>(texels);
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {texels, cudaCreateChannelDesc<int>(), count * sizeof(int)};
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture = 0;
  require_success("texture", cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  beside_texels<<<blocks, threads>>>(texture, texels + count, out);
  expect_ones("a texture beside a counter", out);
  return verdict();
}
