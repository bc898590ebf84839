// What Kokkos asks of a device before it runs anything.
// flags: -arch=sm_90
#include "common.h"

#include <cuda.h>

int main() {
  cudaDeviceProp device;
  cudaFuncAttributes kernel;
  CHECK_CUDA(cudaGetDeviceProperties(&device, 0));
  CHECK_CUDA(cudaFuncGetAttributes(&kernel, count_from));
  CHECK(device.major >= 9 && kernel.binaryVersion >= 90);
  CHECK(kernel.numRegs > 0 && kernel.numRegs * kernel.maxThreadsPerBlock <= device.regsPerBlock);
  CHECK(device.sharedMemPerBlock <= device.sharedMemPerMultiprocessor);

  cudaStream_t stream;
  CUcontext context = nullptr, popped = nullptr;
  CUdevice ordinal = -1;
  CHECK_CUDA(cudaStreamCreate(&stream));
  CHECK(cuStreamGetCtx(stream, &context) == CUDA_SUCCESS && context);
  CHECK(cuCtxPushCurrent(context) == CUDA_SUCCESS);
  CHECK(cuCtxGetDevice(&ordinal) == CUDA_SUCCESS);
  CHECK_CUDA(cudaSetDevice(ordinal));
  CHECK(cuCtxPopCurrent(&popped) == CUDA_SUCCESS && popped == context);

  int* const array = device_array();
  count_from<<<blocks, threads, 0, stream>>>(array, 1);
  CHECK(counts(array, 1));
  puts("PASS");
}
