// Waits after each gather through a list that no layout suits. Each checkpoint of a search takes
// a millisecond more. Usage: waiting STEPS
#include "../gpu/search_clock.h"

#include <cstdlib>
#include <utility>
#include <vector>

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const int status = read_real_clock(clock, time);
  constexpr long millisecond = 1'000'000, second = 1000 * millisecond;
  thread_local long delay = 0;
  if (is_in_a_search()) delay += millisecond;
  const long nanoseconds = time->tv_nsec + delay;
  *time = {time->tv_sec + nanoseconds / second, nanoseconds % second};
  return status;
}

__global__ void gather(const float* in, const int* list, float* out) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  out[i] = in[list[i]];
}

int main(int, char** argv) {
  constexpr size_t count = 1 << 21;
  std::vector<int> indices(count);
  for (size_t i = 0; i < count; ++i) indices[i] = i * 1000003 % count;
  float *in, *out;
  int* list;
  cudaMalloc(&in, count * sizeof(float));
  cudaMalloc(&out, count * sizeof(float));
  cudaMalloc(&list, count * sizeof(int));
  cudaMemcpy(list, indices.data(), count * sizeof(int), cudaMemcpyHostToDevice);
  for (int step = std::atoi(argv[1]); step > 0; --step, std::swap(in, out)) {
    gather<<<count / 256, 256>>>(in, list, out);
    cudaDeviceSynchronize();
  }
}
