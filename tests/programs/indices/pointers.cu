// Pointers that swap places, or run up to another argument, keep each device to its own part.
// expect: split
// traffic on 4 devices: uploaded=262144 extra=0
#include <cstdio>
#include <vector>

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void ping_pong(int* from, int* to, int steps) {
  for (int step = 0; step < steps; ++step) {
    to[INDEX] = from[INDEX] + step;
    int* const other = from;
    from = to, to = other;
  }
}

__global__ void triple(int* begin, const int* end) {
  for (int* at = begin + INDEX; at < end; at += blockDim.x * gridDim.x) *at *= 3;
}

__global__ void find(const int* end, int* begin, int wanted, int* found) {
  if (INDEX < end - begin && begin[INDEX]++ == wanted) atomicExch(found, INDEX);
}

int main() {
  constexpr int count = 1 << 16, used = count - 5, place = 50'000;
  std::vector<int> host(count);
  for (int i = 0; i < count; ++i) host[i] = i;
  int *a, *b, *found, answer = 0;
  cudaMalloc(&a, count * sizeof(int)), cudaMalloc(&b, count * sizeof(int));
  cudaMalloc(&found, sizeof(int)), cudaMemset(found, 0, sizeof(int));
  cudaMemcpy(a, host.data(), count * sizeof(int), cudaMemcpyHostToDevice);
  ping_pong<<<count / 64, 64>>>(a, b, 4);
  triple<<<count / 64, 64>>>(a, a + used);
  find<<<count / 64, 64>>>(a + used, a, (place + 6) * 3, found);
  cudaMemcpy(host.data(), a, count * sizeof(int), cudaMemcpyDeviceToHost);
  cudaMemcpy(&answer, found, sizeof(int), cudaMemcpyDeviceToHost);
  for (int i = 0; i < count; ++i)
    if (host[i] != (i < used ? (i + 6) * 3 + 1 : i + 6)) return std::printf("FAIL: at %d\n", i);
  std::puts(answer == place ? "PASS" : "FAIL: not found");
}
