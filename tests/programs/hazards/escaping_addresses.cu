// Addresses of vtables, literals, variables and buffers mean the same in every block that stores
// them, and in the kernel that uses them later.
#include "../compatibility/check.h"

#include <new>

constexpr int blocks = 32, threads = 32, count = blocks * threads;

__constant__ int scale;
__device__ int bonus;
__device__ int* bonus_address = &bonus;

struct Shape {
  __device__ virtual int area() const { return 0; }
};
struct Square : Shape {
  __device__ int area() const override { return scale; }
};
union Words {
  int* pointer;
  int words[2];
};

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
__global__ void build(Square* shapes) { new (shapes + thread()) Square; }
__global__ void label(const char** labels) { labels[thread()] = "square"; }
__global__ void point(int** addresses) { addresses[thread()] = bonus_address; }
__global__ void spell(Words words) { words.pointer[thread()] = words.words[thread() % 2]; }

__global__ void use(const Shape* shapes, const char** labels, int** addresses, int* out) {
  const int i = thread();
  out[i] = shapes[i].area() + *addresses[i] + (labels[i] == labels[0]);
}

int main() {
  Results<int, count> results, spelt;
  Square* shapes = nullptr;
  const char** labels = nullptr;
  int** addresses = nullptr;
  cudaMalloc(&shapes, count * sizeof *shapes);
  cudaMalloc(&labels, count * sizeof *labels);
  cudaMalloc(&addresses, count * sizeof *addresses);
  const int hundred = 100, ten = 10;
  cudaMemcpyToSymbol(scale, &hundred, sizeof hundred);
  cudaMemcpyToSymbol(bonus, &ten, sizeof ten);

  const Words words{spelt.device};
  build<<<blocks, threads>>>(shapes);
  label<<<blocks, threads>>>(labels);
  point<<<blocks, threads>>>(addresses);
  spell<<<blocks, threads>>>(words);
  use<<<blocks, threads>>>(shapes, labels, addresses, results.device);
  const int *out = results.fetch(), *halves = spelt.fetch();
  for (int i = 0; i < count; ++i) CHECK(out[i] == 111 && halves[i] == words.words[i % 2]);
  puts("PASS");
}
