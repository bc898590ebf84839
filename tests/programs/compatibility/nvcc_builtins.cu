// Functions that nvcc has built in, and Clang has not.
// flags: --extended-lambda --expt-relaxed-constexpr
#include "check.h"

__global__ void atomics(int* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  __nv_atomic_add(&out[0], i, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE);
  __nv_atomic_fetch_max(&out[1], i, __NV_ATOMIC_ACQ_REL);
  int expected = 0;
  if (__nv_atomic_compare_exchange_n(&out[2], &expected, 7, false, __NV_ATOMIC_SEQ_CST,
                                     __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_SYSTEM))
    __nv_atomic_store_n(&out[3], __nv_atomic_load_n(&out[2], __NV_ATOMIC_ACQUIRE) + 1,
                        __NV_ATOMIC_RELEASE);
}

template <class Function>
__global__ void apply(int* data, Function function) {
  __stcs(&data[threadIdx.x], function(__ldca(&data[threadIdx.x])));
}

__global__ void make_nans(double* out) {
  out[0] = nan("");
  out[1] = nanf("");
  out[2] = std::nan("");
}

int main() {
  Results<int, 4> results;
  atomics<<<8, 32>>>(results.device);
  apply<<<1, 4>>>(results.device, [] __device__(int value) { return 2 * value; });
  const int* out = results.fetch();
  CHECK(out[0] == 255 * 256 && out[1] == 2 * 255 && out[2] == 14 && out[3] == 16);

  Results<double, 3> nans;
  make_nans<<<1, 1>>>(nans.device);
  for (int i = 0; i < 3; ++i) CHECK(isnan(nans.fetch()[i]));
  puts("PASS");
}
