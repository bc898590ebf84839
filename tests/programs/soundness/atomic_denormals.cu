// An atomic addition never leaves a denormal float in global memory, however it is split.
#include "../compatibility/check.h"

__global__ void cancel(float* sums, float smallest) {
  if (threadIdx.x != 0) return;
  if (blockIdx.x == 0) atomicAdd(&sums[0], 1.5F * smallest);
  if (blockIdx.x == gridDim.x - 1) atomicAdd(&sums[0], -smallest);
  atomicAdd(&sums[1], smallest / 2);
}

int main() {
  Results<float, 2> sums;
  cancel<<<64, 32>>>(sums.device, 0x1p-126F);
  sums.fetch();
  CHECK(sums.host[0] == 0 && sums.host[1] == 0);
  puts("PASS");
}
