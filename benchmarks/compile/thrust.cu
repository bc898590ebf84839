// A kernel of its own between Thrust's algorithms, as most programs that use Thrust have.
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <cstdio>

__global__ void shuffle(int* keys, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) keys[i] = i * 7 % n;
}

int main() {
  constexpr int n = 1000;
  thrust::device_vector<int> keys(n);
  shuffle<<<8, 128>>>(thrust::raw_pointer_cast(keys.data()), n);
  thrust::sort(keys.begin(), keys.end());
  const int sum = thrust::reduce(keys.begin(), keys.end());
  thrust::inclusive_scan(keys.begin(), keys.end(), keys.begin());
  std::puts(sum == n * (n - 1) / 2 && keys[10] == 55 ? "PASS" : "FAIL");
}
