// Long index lists of every width and sign, with sentinels and in columns, are summarised where
// they lie. expect: split traffic on 4 devices: uploaded=0 extra=32768 Extra: each part reads 512
// elements of the part before it, for each of four lists.
#include <cstdio>
#include <vector>

constexpr int threads = 256, n = 1 << 16, columns = 10, reach = 512;

__device__ int site() { return blockIdx.x * blockDim.x + threadIdx.x; }

/// The index for a row and a column, or -1.
__host__ __device__ int neighbour(int row, int column) {
  return (row + column) % 97 == 0 ? -1 : (row + n - reach * column / (columns - 1)) % n;
}

template <class Index>
__global__ void fill(Index* list, int* values, int bias) {
  values[site()] = site() % 1001;
  for (int column = 0; column < columns; ++column) {
    const int index = neighbour(site(), column);
    list[column * n + site()] = (index < 0 && Index(-1) > 0 ? site() : index) + bias;
  }
}

template <class Index>
__global__ void gather(const Index* list, const int* values, int* sums, int bias) {
  int sum = 0;
  for (int column = 0; column < columns; ++column)
    if (const int index = int(list[column * n + site()]) - bias; index >= 0) sum += values[index];
  sums[site()] = sum;
}

template <class Index>
bool is_right(int bias) {
  Index* list;
  int *values, *sums;
  cudaMalloc(&list, sizeof(Index) * columns * n);
  cudaMalloc(&values, sizeof(int) * n);
  cudaMalloc(&sums, sizeof(int) * n);
  fill<<<n / threads, threads>>>(list, values, bias);
  gather<<<n / threads, threads>>>(list, values, sums, bias);
  std::vector<int> found(n);
  bool right =
      cudaMemcpy(found.data(), sums, sizeof(int) * n, cudaMemcpyDeviceToHost) == cudaSuccess;
  for (int row = 0; row < n; ++row) {
    int sum = 0;
    for (int column = 0; column < columns; ++column) {
      const int index = neighbour(row, column);
      sum += index >= 0 ? index % 1001 : Index(-1) > 0 ? row % 1001 : 0;
    }
    right &= found[row] == sum;
  }
  return right;
}

int main() {
  const bool right = is_right<int>(-70000) && is_right<unsigned>(5) &&
                     is_right<unsigned short>(0) && is_right<long long>(0);
  std::puts(right ? "PASS" : "FAIL");
  return !right;
}
