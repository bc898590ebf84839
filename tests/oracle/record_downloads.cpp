// Linked with --wrap=cudaMemcpy, it appends all that a program downloads to the file $DOWNLOADS.
#include <cuda_runtime_api.h>

#include <cstdlib>
#include <fstream>

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" cudaError_t __real_cudaMemcpy(void*, const void*, size_t, cudaMemcpyKind);
extern "C" cudaError_t __wrap_cudaMemcpy(void* to, const void* from, size_t bytes,
                                         cudaMemcpyKind kind) {
  const cudaError_t error = __real_cudaMemcpy(to, from, bytes, kind);
  const char* path = std::getenv("DOWNLOADS");
  if (path && error == cudaSuccess && kind == cudaMemcpyDeviceToHost)
    std::ofstream(path, std::ios::binary | std::ios::app).write(static_cast<char*>(to), bytes);
  return error;
}
// NOLINTEND(bugprone-reserved-identifier)
