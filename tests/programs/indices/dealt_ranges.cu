// Blocks run where their data lies, in whatever order they walk it: backwards, after a grid-stride
// loop over a capped grid, and through a list that ascends within each of three groups.
// expect: split
// traffic on 4 devices: uploaded=12582912 extra=0
#include <cstdio>
#include <vector>

constexpr int n = 1 << 20, threads = 256, blocks = n / threads, capped = 1024, steps = 3;

__global__ void add(int* x, int amount) { x[blockIdx.x * threads + threadIdx.x] += amount; }

__global__ void add_backwards(int* x, int amount) {
  x[(gridDim.x - 1 - blockIdx.x) * threads + threadIdx.x] += amount;
}

__global__ void add_strided(int* x, int amount) {
  for (int i = blockIdx.x * threads + threadIdx.x; i < n; i += gridDim.x * threads) x[i] += amount;
}

__global__ void add_listed(int* x, const int* list, int amount) {
  x[list[blockIdx.x * threads + threadIdx.x]] += amount;
}

static int* filled_with(const std::vector<int>& values) {
  int* array = nullptr;
  cudaMalloc(&array, n * sizeof(int));
  cudaMemcpy(array, values.data(), n * sizeof(int), cudaMemcpyHostToDevice);
  return array;
}

static bool counts_from(int first, const int* array) {
  std::vector<int> found(n);
  if (cudaMemcpy(found.data(), array, n * sizeof(int), cudaMemcpyDeviceToHost)) return false;
  for (int i = 0; i < n; ++i)
    if (found[i] != first + i) return false;
  return true;
}

int main() {
  std::vector<int> values(n), list;
  for (int i = 0; i < n; ++i) values[i] = i;
  for (int group = 0; group < 3; ++group)
    for (int i = 0; i < n; ++i)
      if (i / threads % 3 == group) list.push_back(i);

  int* const combed = filled_with(values);
  for (int step = 0; step < steps; ++step) {
    add<<<blocks, threads>>>(combed, 1);
    add_strided<<<capped, threads>>>(combed, 10);
  }
  bool is_right = counts_from(11 * steps, combed);

  int *const banded = filled_with(values), *const listed = filled_with(list);
  for (int step = 0; step < steps; ++step) {
    add<<<blocks, threads>>>(banded, 1);
    add_listed<<<blocks, threads>>>(banded, listed, 10);
    add_backwards<<<blocks, threads>>>(banded, 100);
  }
  is_right &= counts_from(111 * steps, banded);
  std::puts(is_right ? "PASS" : "FAIL");
  return !is_right;
}
