// Libraries that use the driver or MPI, each in the way that a macro picks.
#include <cuda.h>
#include <dlfcn.h>

#if defined(imports)
int use(void) { return cuMemcpyHtoD(0, 0, 0); }
int copy(CUdeviceptr to, CUdeviceptr from, CUstream stream) {
  return cuMemcpyDtoDAsync(to, from, sizeof(int), stream);
}
#elif defined(looks_up)
void* use(void) { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit"); }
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
#endif
