// Pointers to functions in arguments, in variables and in allocated memory.
// expect: split
// traffic on 4 devices: uploaded=32768 extra=1024
#include "../compatibility/check.h"

constexpr int blocks = 64, threads = 64, count = blocks * threads;

using Stencil = int (*)(const int* field, int at);

__host__ __device__ int left(const int* field, int at) { return field[at > 0 ? at - 1 : 0]; }
__host__ __device__ int doubled(const int* field, int at) { return 2 * field[at]; }
__device__ int block_of(const int*, int) { return blockIdx.x + gridDim.x; }

__device__ Stencil exported[] = {left, doubled, block_of};
__constant__ Stencil current = doubled;

struct Rule {
  int weight;
  Stencil stencil;
};

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
__global__ void number(int* field) { field[thread()] = 3 * thread(); }

__global__ void from_argument(Stencil stencil, const int* field, int* out) {
  out[thread()] = stencil ? stencil(field, thread()) : -1;
}
__global__ void from_field(Rule rule, const int* field, int* out) {
  out[thread()] = rule.weight * rule.stencil(field, thread());
}
__global__ void from_variables(const int* field, int* out) {
  out[thread()] = current(field, thread()) + exported[thread() % 3](field, thread());
}
__global__ void from_memory(const Stencil* stencils, const int* field, int* out) {
  out[thread()] = stencils[thread()](field, thread());
}
__global__ void beside_texture(Rule rule, cudaTextureObject_t texture, const int* field, int* out) {
  out[thread()] = rule.stencil(field, thread()) + tex1Dfetch<int>(texture, thread());
}

int expected(int stencil, int at) {
  return stencil == 0 ? 3 * (at > 0 ? at - 1 : 0) : stencil == 1 ? 6 * at : at / threads + blocks;
}

int main() {
  Results<int, count> field, out;
  Stencil stencils[3];
  CHECK_CUDA(cudaMemcpyFromSymbol(stencils, exported, sizeof stencils));
  number<<<blocks, threads>>>(field.device);
  const auto check = [&](auto value_at) {
    const int* found = out.fetch();
    for (int at = 0; at < count; ++at) CHECK(found[at] == value_at(at));
  };

  for (int k = 0; k < 3; ++k) {
    from_argument<<<blocks, threads>>>(stencils[k], field.device, out.device);
    check([&](int at) { return expected(k, at); });
    from_field<<<blocks, threads>>>({5, stencils[k]}, field.device, out.device);
    check([&](int at) { return 5 * expected(k, at); });
    from_variables<<<blocks, threads>>>(field.device, out.device);
    check([&](int at) { return expected(k == 0 ? 1 : k - 1, at) + expected(at % 3, at); });
    CHECK_CUDA(cudaMemcpyToSymbol(current, &stencils[k], sizeof(Stencil)));
  }
  from_argument<<<blocks, threads>>>(nullptr, field.device, out.device);
  check([](int) { return -1; });

  Results<Stencil, count> table;
  for (int at = 0; at < count; ++at) table.host[at] = stencils[at / 5 % 3];
  CHECK_CUDA(cudaMemcpy(table.device, table.host, sizeof table.host, cudaMemcpyHostToDevice));
  from_memory<<<blocks, threads>>>(table.device, field.device, out.device);
  check([](int at) { return expected(at / 5 % 3, at); });

  cudaResourceDesc texels{cudaResourceTypeLinear};
  texels.res.linear = {field.device, cudaCreateChannelDesc<int>(), sizeof field.host};
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture = 0;
  CHECK_CUDA(cudaCreateTextureObject(&texture, &texels, &sampling, nullptr));
  beside_texture<<<blocks, threads>>>({1, stencils[0]}, texture, field.device, out.device);
  check([](int at) { return expected(0, at) + 3 * at; });
  puts("PASS");
}
