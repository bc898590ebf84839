// Kokkos ends a grid-stride loop by setting its counter to the bound, so that it cannot overflow.
// expect: split
// traffic on 4 devices: uploaded=4000000 extra=0
#include <cstdio>
#include <vector>

template <class Index>
__global__ void increment(int* values, Index end, int* trips) {
  const Index stride = Index(blockDim.y) * gridDim.x, first = blockDim.y * blockIdx.x + threadIdx.y;
  int count = 0;
  for (Index i = first; i < end; i = i < Index(end - stride) ? i + stride : end, ++count)
    ++values[i];
  trips[first] = count;
}

int main() {
  constexpr int n = 1000000, threads = 128, blocks = (n + threads - 1) / threads;
  std::vector<int> values(n, 5), trips(blocks * threads);
  int *on_device = nullptr, *counted = nullptr;
  cudaMalloc(&on_device, n * sizeof(int));
  cudaMalloc(&counted, trips.size() * sizeof(int));
  cudaMemcpy(on_device, values.data(), n * sizeof(int), cudaMemcpyHostToDevice);
  increment<unsigned><<<blocks, dim3(1, threads)>>>(on_device, n, counted);
  increment<long><<<blocks, dim3(1, threads)>>>(on_device, n, counted);
  cudaMemcpy(values.data(), on_device, n * sizeof(int), cudaMemcpyDeviceToHost);
  cudaMemcpy(trips.data(), counted, trips.size() * sizeof(int), cudaMemcpyDeviceToHost);
  int wrong = 0;
  for (int i = 0; i < blocks * threads; ++i) wrong += trips[i] != (i < n) || (i < n && values[i] != 7);
  std::puts(wrong ? "FAIL" : "PASS");
  return wrong != 0;
}
