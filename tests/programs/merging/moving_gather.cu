// Gathers from an array that is larger than a device, through indices that change at every launch.
// Only their ranges let the launch be cut into pieces that fit.
#include <cstdio>
#include <vector>

__global__ void gather(const int* from, const int* indices, int* to, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) to[i] = from[indices[i]];
}

int main() {
  constexpr int count = 1 << 19, bytes = count * sizeof(int);
  std::vector<int> values(count), indices(count), found(count);
  int *from, *by, *to;
  for (int** array : {&from, &by, &to}) cudaMalloc(array, bytes);
  for (int i = 0; i < count; ++i) values[i] = 3 * i;
  cudaMemcpy(from, values.data(), bytes, cudaMemcpyHostToDevice);
  for (int round = 1; round <= 4; ++round) {
    for (int i = 0; i < count; ++i) indices[i] = i ^ (round * 37);
    cudaMemcpy(by, indices.data(), bytes, cudaMemcpyHostToDevice);
    gather<<<count / 256, 256>>>(from, by, to, count);
    cudaMemcpy(found.data(), to, bytes, cudaMemcpyDeviceToHost);
    for (int i = 0; i < count; ++i)
      if (found[i] != 3 * indices[i]) return std::printf("FAIL: round %d, at %d\n", round, i), 1;
  }
  std::puts("PASS");
}
