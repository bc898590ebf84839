// A call without a descriptor reads what split kernels wrote, and they read what it wrote. It moves
// no array but its own, and does not wait for a callback in another stream.
// flags: -lcublas
#include "../programs/api/common.h"

#include <cublas_v2.h>

#include <atomic>
#include <thread>

int main() {
  int *a = device_array(), *b = device_array(), *c = device_array(), *other = device_array();
  cudaStream_t stream, held, given = nullptr;
  cublasHandle_t handle;
  CHECK_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CHECK_CUDA(cudaStreamCreateWithFlags(&held, cudaStreamNonBlocking));
  CHECK(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS);
  CHECK(cublasSetStream(handle, stream) == CUBLAS_STATUS_SUCCESS);
  CHECK(cublasGetStream(handle, &given) == CUBLAS_STATUS_SUCCESS && given == stream);
  for (const int first : {1, 500}) {
    count_from<<<blocks, threads, 0, stream>>>(other, 0);
    count_from<<<blocks, threads, 0, stream>>>(a, first);
    count_from<<<blocks, threads, 0, stream>>>(b, -1);
    static std::atomic<bool> has_returned;
    has_returned = false;
    CHECK_CUDA(cudaLaunchHostFunc(held, [](void*) { while (!has_returned) std::this_thread::yield(); }, nullptr));
    const cublasStatus_t status =
        cublasDcopy_64(handle, n / 2, reinterpret_cast<double*>(a), 1, reinterpret_cast<double*>(b), 1);
    has_returned = true;
    CHECK(status == CUBLAS_STATUS_SUCCESS);
    mirror_add<<<blocks, threads, 0, stream>>>(c, b, 0);
    CHECK_CUDA(cudaStreamSynchronize(stream));
    CHECK_CUDA(cudaStreamSynchronize(held));
    CHECK(counts(c, first + n - 1, -1));
  }
  puts("PASS");
}
