// The library reads what split kernels wrote, and they read what it wrote.
// flags: -lcublas
#include "../programs/api/common.h"

#include <cublas_v2.h>

int main() {
  int *a = device_array(), *b = device_array(), *c = device_array();
  cudaStream_t stream, given = nullptr;
  cublasHandle_t handle;
  CHECK_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CHECK(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS);
  CHECK(cublasSetStream(handle, stream) == CUBLAS_STATUS_SUCCESS);
  CHECK(cublasGetStream(handle, &given) == CUBLAS_STATUS_SUCCESS && given == stream);
  for (const int first : {1, 500}) {
    count_from<<<blocks, threads, 0, stream>>>(a, first);
    count_from<<<blocks, threads, 0, stream>>>(b, -1);
    CHECK(cublasCcopy(handle, n / 2, reinterpret_cast<cuComplex*>(a), 1, reinterpret_cast<cuComplex*>(b),
                      1) == CUBLAS_STATUS_SUCCESS);
    mirror_add<<<blocks, threads, 0, stream>>>(c, b, 0);
    CHECK_CUDA(cudaStreamSynchronize(stream));
    CHECK(counts(c, first + n - 1, -1));
  }
  puts("PASS");
}
