// A search finds an entry of a list, and that is an index into another array. The values in the part
// of the list that a trial has seen must bound the second index too.
// expect: split
// memory on 4 devices: most=2100000
// The data is 6,291,456 bytes, of which that is a third.
#include "../compatibility/check.h"

constexpr int count = 1 << 18, threads = 256;

__host__ __device__ int target_of(int entry) { return entry ^ 1000; }

__global__ void prepare(int* keys, int* targets, double* values) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  keys[at] = 5 * at;
  targets[at] = target_of(at);
  values[at] = at + 0.5;
}

__global__ void look_up(const int* keys, const int* targets, const double* values, int size, double* out) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  int low = 0;
  for (int high = size; high - low > 1;) (keys[(low + high) / 2] <= 5 * at + 7 ? low : high) = (low + high) / 2;
  out[at] = values[targets[low]];
}

int main() {
  static Results<int, count> keys, targets;
  static Results<double, count> values, out;
  prepare<<<count / threads, threads>>>(keys.device, targets.device, values.device);
  look_up<<<count / threads, threads>>>(keys.device, targets.device, values.device, count, out.device);
  const double* const found = out.fetch();
  for (int at = 0; at < count; ++at) CHECK(found[at] == target_of(at + 1 < count ? at + 1 : at) + 0.5);
  puts("PASS");
}
