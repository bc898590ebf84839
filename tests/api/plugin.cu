// A library that uses the device while it is being loaded and unloaded.
#include "../programs/api/common.h"

namespace {

__device__ int uses;
__managed__ int step = 1;

__global__ void count_use() { uses += step; }

struct Lifetime {
  int* scratch = device_array();

  Lifetime() {
    count_from<<<blocks, threads>>>(scratch, 0);
    CHECK(counts(scratch, 0));
  }
  ~Lifetime() { CHECK_CUDA(cudaFree(scratch)); }
} lifetime;

} // namespace

/// Adds 1 to each element, leaves that work queued, and returns how often it was called before.
extern "C" int increment(int* values) {
  int before = 0;
  CHECK_CUDA(cudaMemcpyFromSymbol(&before, uses, sizeof before));
  CHECK(step == 1);
  count_use<<<1, 1>>>();
  mirror_add<<<blocks, threads>>>(lifetime.scratch, values, 1);
  mirror_add<<<blocks, threads>>>(values, lifetime.scratch, 0);
  return before;
}
