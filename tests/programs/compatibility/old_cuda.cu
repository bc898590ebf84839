// Calls, properties and warp functions that CUDA has removed, and C++ that only nvcc and GCC accept.
// flags: -O2 -arch sm_20 -Wno-deprecated-gpu-targets
#include "check.h"

#if !defined(__NVCC__) || __CUDACC_VER_MAJOR__ < 12 || !defined(__MEKC__)
#error "the compiler's macros are missing"
#endif

__global__ void warp_calls(int* out) {
  register int lane = threadIdx.x;
  int sum = lane;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down(sum, step);
  out[lane] = __shfl(sum, 0);
  out[32 + lane] = (int)__shfl_xor((float)lane, 1) + 100 * __shfl_up(lane, 1);
  out[64 + lane] = __ballot(lane % 4 == 0);
  out[96 + lane] = __any(lane == 7) + 2 * __all(lane < 31) + 4 * __all(lane < 32);
}

__global__ void fill(int* out, int value) { out[blockIdx.x] = value; }

int forgets_to_return(int* calls) {
  if (++*calls < 0) return 0;
#pragma clang diagnostic ignored "-Wreturn-type"
}

__attribute__((noinline)) bool wraps(int value) { return value + 1 < value; }

// Kernels are registered before the constructors of their own file run.
struct LaunchesEarly {
  int seen;
  LaunchesEarly() {
    Results<int, 4> results;
    fill<<<4, 1>>>(results.device, 9);
    seen = results.fetch()[3];
  }
} early;

int main() {
  CHECK(early.seen == 9);

  Results<int, 128> results;
  warp_calls<<<1, 32>>>(results.device);
  CHECK_CUDA(cudaThreadSynchronize());
  const int* out = results.fetch();
  for (int lane = 0; lane < 32; ++lane) {
    CHECK(out[lane] == 496);
    CHECK(out[32 + lane] == (lane ^ 1) + 100 * max(lane - 1, 0));
    CHECK(out[64 + lane] == 0x11111111);
    CHECK(out[96 + lane] == 5);
  }

  cudaDeviceProp properties;
  memset(&properties, 0xff, sizeof properties);
  CHECK_CUDA(cudaGetDeviceProperties(&properties, 0));
  int clock_rate = 0;
  CHECK_CUDA(cudaDeviceGetAttribute(&clock_rate, cudaDevAttrClockRate, 0));
  CHECK(properties.clockRate == clock_rate && clock_rate > 0);
  CHECK(properties.memoryClockRate > 0 && properties.deviceOverlap == 1);
  CHECK(properties.computeMode == cudaComputeModeDefault);

  int calls = 0;
  forgets_to_return(&calls);
  const float narrowed[] = {calls};
  CHECK(narrowed[0] == 1 && clock() >= 0);
  CHECK(min(3, 2u) == 2 && max(-1, 2u) == ~0u && min(1.5f, 2.5) == 1.5 && max(1L, 2L) == 2);
  CHECK(min(NAN, 1.0f) == 1.0f && fabsf(rsqrtf(4.0f) - 0.5f) < 1e-6f);
  CHECK(wraps(0x7fffffff));
  CHECK_CUDA(cudaThreadExit());
  puts("PASS");
}
