// Kernels whose text cannot be repeated, or which have no name, are split through twins from IR.
// expect: split
#include "check.h"
#include "framework.h"

class Secret {
  unsigned value = 3;
  friend __global__ void befriended(unsigned* out, Secret secret);
};
__global__ void befriended(unsigned* out, Secret secret) { out[SLOT] = PLACE + secret.value; }

constexpr unsigned first_count = __COUNTER__;
static __global__ void counts(unsigned* out) { out[SLOT] = PLACE + __COUNTER__ - first_count; }

#define DEFINE(name)                                                                               \
  namespace name {                                                                                 \
  extern "C" __global__ void fill(unsigned* out) { out[SLOT] = PLACE; }                            \
  }
DEFINE(closed)

// A static variable is the same one for every kernel, copy and device.
__device__ unsigned& remembered(unsigned slot) {
  static unsigned values[blocks * threads];
  return values[slot];
}
__global__ void remember() { remembered(SLOT) = PLACE; }
__global__ void recall_mirrored(unsigned* out) {
  const unsigned slot = blocks * threads - 1 - SLOT;
  out[slot] = remembered(slot);
}
__global__ void counts_launches(unsigned* out) {
  static unsigned launches[blocks * threads] = {};
  out[SLOT] = PLACE + launches[SLOT]++;
}

template <class T>
__constant__ T set_by_host[2];
template <class T>
__device__ T only_on_device[2] = {4, 5};
template <class T>
__global__ void looks_up(unsigned* out, int index) {
  out[SLOT] = PLACE + set_by_host<T>[index] + only_on_device<T>[index];
}

struct Large {
  unsigned values[8];
};
__device__ __noinline__ Large far_away(Large large) {
  __shared__ unsigned places[threads];
  places[threadIdx.x] = PLACE;
  __syncthreads();
  large.values[5] += places[threads - 1 - threadIdx.x];
  return large;
}

__device__ __noinline__ unsigned place_of(const uint3& block, const dim3& grid) {
  return 1000 * grid.x + block.x;
}

int main() {
  using framework::each;
  check("friend", [](unsigned* out) { befriended<<<blocks, threads>>>(out, {}); }, 3);
  check("counter", [](unsigned* out) { counts<<<blocks, threads>>>(out); }, 1);
  CHECK(closed::fill);

  remember<<<blocks, threads>>>();
  CHECK(recall_mirrored);
  for (unsigned launch = 0; launch < 3; ++launch)
    check("launches", [](unsigned* out) { counts_launches<<<blocks, threads>>>(out); }, launch);
  const short table[] = {10, 20};
  cudaMemcpyToSymbol(set_by_host<short>, table, sizeof table);
  check("templates", [](unsigned* out) { looks_up<short><<<blocks, threads>>>(out, 1); }, 25);

  check("lambda", [](unsigned* out) {
    const auto body = [span = framework::Span{out}] __device__(unsigned i) { span[i] = PLACE; };
    each<decltype(body)><<<blocks, threads>>>(body);
  });
  check("overload", [](unsigned* out) {
    const auto body = [=] __device__(unsigned i) { out[i] = far_away({}).values[5]; };
    each<decltype(body), threads><<<blocks, threads>>>(body);
  });
  check("references", [](unsigned* out) {
    const auto body = [=] __device__(unsigned i) { out[i] = place_of(blockIdx, gridDim); };
    each<decltype(body)><<<blocks, threads>>>(body);
  });
  check("inline PTX", [](unsigned* out) {
    const auto body = [=] __device__(unsigned i) {
      unsigned block = 0;
      asm("mov.u32 %0, %%ctaid.x;" : "=r"(block));
      out[i] = 1000 * gridDim.x + block;
    };
    each<decltype(body)><<<blocks, threads>>>(body);
  });
  std::puts("PASS");
}
