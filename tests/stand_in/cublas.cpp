// Like the real library, this knows only the driver: it never calls the CUDA runtime.
#include <cublas_v2.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>

#include <cstdlib>

struct cublasContext {
  cudaStream_t stream = nullptr;
};

namespace {

template <class Function, class... Arguments>
void driver(const char* name, int version, Arguments... arguments) {
  const auto find = reinterpret_cast<PFN_cuGetProcAddress_v12000>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2"));
  void* function = nullptr;
  find(name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  if (!function || reinterpret_cast<Function>(function)(arguments...) != CUDA_SUCCESS) std::abort();
}

} // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t* stream) {
  *stream = handle->stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasScopy(cublasHandle_t handle, int count, const float* from, int, float* to,
                           int) {
  driver<PFN_cuMemcpyDtoDAsync_v3020>("cuMemcpyDtoDAsync", 3020, reinterpret_cast<CUdeviceptr>(to),
                                      reinterpret_cast<CUdeviceptr>(from), count * sizeof(float),
                                      handle->stream);
  return CUBLAS_STATUS_SUCCESS;
}

/// A library may call its own entry points.
cublasStatus_t cublasDcopy(cublasHandle_t handle, int count, const double* from, int, double* to,
                           int) {
  return cublasScopy(handle, 2 * count, reinterpret_cast<const float*>(from), 1,
                     reinterpret_cast<float*>(to), 1);
}
