// Libraries that use the driver or MPI, or stand before `dlopen`, each in the way that a macro picks.
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(imports)
int use(void) { return cuMemcpyHtoD(0, 0, 0); }
int copy(CUdeviceptr to, CUdeviceptr from, CUstream stream) {
  return cuMemcpyDtoDAsync(to, from, sizeof(int), stream);
}
#elif defined(looks_up)
void* use(void) { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit"); }
#elif defined(asks_driver)
int copy(CUdeviceptr to, CUdeviceptr from, CUstream stream) {
  __typeof__(&cuGetProcAddress) look_up = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
  __typeof__(&cuMemcpyDtoDAsync) call = 0;
  CUdriverProcAddressQueryResult status;
  look_up("cuMemcpyDtoDAsync", (void**)&call, CUDA_VERSION, CU_GET_PROC_ADDRESS_DEFAULT, &status);
  return call(to, from, sizeof(int), stream);
}
#elif defined(by_name)
// As with Python's ctypes, nothing in the library tells what it will call.
int copy(CUdeviceptr to, CUdeviceptr from, CUstream stream) {
  __typeof__(&cuMemcpyDtoDAsync) call = dlsym(dlopen(getenv("DRIVER"), RTLD_NOW), getenv("CALL"));
  const volatile int result = call(to, from, sizeof(int), stream);
  return result;
}
#elif defined(harmless)
void* use(CUcontext* context, CUdevice* device) {
  cuCtxGetCurrent(context);
  cuDeviceGet(device, 0);
  return dlsym(dlopen("libtool.so", RTLD_NOW), "begin");
}
#elif defined(aware_mpi)
int MPIX_Query_cuda_support(void) { return 1; }
#elif defined(uses_mpi)
__attribute__((weak)) int MPI_Init(int*, char***);
int use(void) { return MPI_Init(0, 0); }
#elif defined(nccl)
int ncclGetVersion(int* version) { return *version = 0; }
#elif defined(interposes_next) || defined(interposes_libc)
void* dlopen(const char* file, int mode) {
#if defined(interposes_next)
  void* const source = RTLD_NEXT;
#else
  void* const source = dlmopen(LM_ID_BASE, "libc.so.6", RTLD_LAZY);
#endif
  if (file && strstr(file, "libimports")) puts("interposed");
  return ((void* (*)(const char*, int))dlsym(source, "dlopen"))(file, mode);
}
#endif
