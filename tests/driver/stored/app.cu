// The first release wrote app.yaml and app.cua from this file, with a SHIFT of 0.
#include <shift.h>
#include <stdio.h>

const int count = 4096;
__constant__ int gain = 3;

__device__ int own_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void number(int* out) { out[own_index()] = gain * own_index(); }

template <class Change>
__global__ void rotate(const int* in, int* out, Change change) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = change(in[(i + SHIFT) % count]);
}

int main() {
  static int host[count];
  int *in, *out;
  cudaMalloc(&in, sizeof host);
  cudaMalloc(&out, sizeof host);
  number<<<count / 256, 256>>>(in);
  rotate<<<count / 256, 256>>>(in, out, [] __device__(int value) { return value + 1; });
  cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
  for (int i = 0; i < count; ++i)
    if (host[i] != 3 * ((i + SHIFT) % count) + 1) return 1;
  puts("PASS");
}
