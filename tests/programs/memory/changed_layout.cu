// Arrays are cleared in bands and then used as planes, of which each device has a comb. The pages
// of the bands must be given back, and no byte that survives the change may be lost with them.
// expect: split
// memory on 4 devices: most=4200000
// The data is 12,582,912 bytes, of which that is a third. Both layouts together would be 44%.
#include "../compatibility/check.h"

#include <vector>

constexpr int planes = 8, plane = 64 * 1024, count = planes * plane, threads = 256;

__global__ void number(int* data) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  data[at] = at;
}

/// It leaves the ends of the planes as they are.
__global__ void overwrite(int* data, int length) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at >= length) return;
  for (int k = 0; k < planes; ++k) data[k * plane + at] = -k - at;
}

__global__ void add_to_planes(int* data, int amount) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  for (int k = 0; k < planes; ++k) data[k * plane + at] += amount;
}

__global__ void add_to_bands(int* data, int amount) { data[blockIdx.x * blockDim.x + threadIdx.x] += amount; }

template <class Expected>
void check(const int* data, Expected expected) {
  std::vector<int> found(count);
  CHECK_CUDA(cudaMemcpy(found.data(), data, count * sizeof(int), cudaMemcpyDeviceToHost));
  for (int at = 0; at < count; ++at) CHECK(found[at] == expected(at));
}

int* numbered() {
  int* data;
  CHECK_CUDA(cudaMalloc(&data, count * sizeof(int)));
  number<<<count / threads, threads>>>(data);
  CHECK_CUDA(cudaDeviceSynchronize());
  return data;
}

int main() {
  // This one keeps changing its layout, and so ends up with both.
  int* const restless = numbered();
  for (int round = 0; round < 3; ++round) {
    add_to_planes<<<plane / threads, threads>>>(restless, 1);
    add_to_planes<<<plane / threads, threads>>>(restless, 2);
    add_to_bands<<<count / threads, threads>>>(restless, 4);
    add_to_bands<<<count / threads, threads>>>(restless, 8);
  }

  int* moved[2];
  for (int*& data : moved) {
    data = numbered();
    add_to_planes<<<plane / threads, threads>>>(data, 5);
    add_to_planes<<<plane / threads, threads>>>(data, 6);
  }

  constexpr int length = plane - 100;
  int* overwritten[3];
  for (int*& data : overwritten) data = numbered();
  for (int* data : overwritten) overwrite<<<plane / threads, threads>>>(data, length);

  check(restless, [](int at) { return at + 45; });
  for (const int* data : moved) check(data, [](int at) { return at + 11; });
  for (const int* data : overwritten)
    check(data, [](int at) { return at % plane < length ? -(at / plane) - at % plane : at; });
  puts("PASS");
}
