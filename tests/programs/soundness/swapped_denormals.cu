// A sum that a compare-and-swap loop makes keeps its denormals, however it is split.
// expect: split
#include "../compatibility/check.h"

__device__ void add(float* sum, float value) {
  int* const bits = reinterpret_cast<int*>(sum);
  int seen = *bits, assumed;
  do {
    assumed = seen;
    seen = atomicCAS(bits, assumed, __float_as_int(__int_as_float(assumed) + value));
  } while (seen != assumed);
}

__global__ void cancel(float* sum, float smallest) {
  if (threadIdx.x == 0 && (blockIdx.x == 0 || blockIdx.x == gridDim.x - 1))
    add(sum, blockIdx.x == 0 ? 1.5F * smallest : -smallest);
}

int main() {
  Results<float, 1> sum;
  cancel<<<64, 32>>>(sum.device, 0x1p-126F);
  sum.fetch();
  CHECK(sum.host[0] == 0x1p-127F);
  puts("PASS");
}
