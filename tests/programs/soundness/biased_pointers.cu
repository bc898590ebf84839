// A pointer that lies outside of its array reaches that array, and not the one that it lies in.
#include "../compatibility/check.h"

#include <cstdint>
#include <vector>

constexpr int n = 1 << 16;
__device__ int first[n], second[n], third[n];

__global__ void keep() { first[threadIdx.x] = second[threadIdx.x] = third[threadIdx.x] = 0; }

// The index is a float in memory, so no footprint can bound it.
__global__ void gather(const int* biased, const float* where, int* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = biased[static_cast<int>(where[i])];
}

__global__ void scatter(int* biased, const float* where, int salt) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  biased[static_cast<int>(where[i])] = i + salt;
}

// Half of this lies within the array that the pointer is in, and never happens.
__global__ void either(int* biased, const float* where, long long bias) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  biased[i + (where[i] == 0.5f ? 0 : bias)] = i + 7;
}

// These two reach a second array from the very start of a first.
__global__ void by_stride(int* array, long long distance, int salt) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int which = 0; which < 2; ++which) array[which * distance + i] = i + salt + which;
}

__global__ void by_table(int* array, const long long* offsets, int salt) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  array[offsets[i % 2] + i / 2] = i / 2 + salt + i % 2;
}

template <class T>
T* allocate() {
  T* memory = nullptr;
  CHECK_CUDA(cudaMalloc(&memory, n * sizeof(T)));
  return memory;
}

void expect(const int* array, int salt) {
  std::vector<int> got(n);
  CHECK_CUDA(cudaMemcpy(got.data(), array, n * sizeof(int), cudaMemcpyDefault));
  for (int i = 0; i < n; ++i) CHECK(got[i] == i + salt);
}

void use_through(int* array, int bias, float* where, int* out) {
  std::vector<float> indices(n);
  std::vector<int> values(n);
  for (int i = 0; i < n; ++i) indices[i] = bias + i, values[i] = i + 3;
  CHECK_CUDA(cudaMemcpy(where, indices.data(), n * sizeof(float), cudaMemcpyDefault));
  CHECK_CUDA(cudaMemcpy(array, values.data(), n * sizeof(int), cudaMemcpyDefault));
  gather<<<n / 256, 256>>>(array - bias, where, out);
  expect(out, 3);
  CHECK_CUDA(cudaMemset(array, 0, n * sizeof(int)));
  scatter<<<n / 256, 256>>>(array - bias, where, 5);
  expect(array, 5);
  CHECK_CUDA(cudaMemset(array, 0, n * sizeof(int)));
  either<<<n / 256, 256>>>(array - bias, where, bias);
  expect(array, 7);
}

/// Each chunk of one long array is indexed from the start of the first.
void use_small_chunks(float* where, int* out) {
  constexpr int length = 256;
  int* chunks[6];
  for (int*& chunk : chunks) CHECK_CUDA(cudaMalloc(&chunk, length * sizeof(int)));
  int first = 0;
  for (int* const chunk : chunks) {
    std::vector<float> indices(length);
    std::vector<int> values(length), got(length);
    for (int i = 0; i < length; ++i) indices[i] = values[i] = first + i;
    CHECK_CUDA(cudaMemcpy(where, indices.data(), length * sizeof(float), cudaMemcpyDefault));
    CHECK_CUDA(cudaMemcpy(chunk, values.data(), length * sizeof(int), cudaMemcpyDefault));
    gather<<<length / 32, 32>>>(chunk - first, where, out);
    CHECK_CUDA(cudaMemcpy(got.data(), out, length * sizeof(int), cudaMemcpyDefault));
    CHECK(got == values);
    first += length;
  }
}

void use_distance(int* one, int* other) {
  const long long offsets[] = {0, other - one};
  by_stride<<<n / 256, 256>>>(one, offsets[1], 11);
  expect(one, 11);
  expect(other, 12);
  long long* const table = allocate<long long>();
  CHECK_CUDA(cudaMemcpy(table, offsets, sizeof offsets, cudaMemcpyDefault));
  by_table<<<2 * n / 256, 256>>>(one, table, 21);
  expect(one, 21);
  expect(other, 22);
}

int main() {
  int* const out = allocate<int>();
  float* const where = allocate<float>();
  int* const array = allocate<int>();
  allocate<int>();
  use_distance(array, out);
  use_distance(out, array);
  use_small_chunks(where, out);
  for (const int bias : {1, n / 16, n / 2, n, 2 * n, -n, -2 * n}) use_through(array, bias, where, out);

  int* variables[3];
  CHECK_CUDA(cudaGetSymbolAddress(reinterpret_cast<void**>(&variables[0]), first));
  CHECK_CUDA(cudaGetSymbolAddress(reinterpret_cast<void**>(&variables[1]), second));
  CHECK_CUDA(cudaGetSymbolAddress(reinterpret_cast<void**>(&variables[2]), third));
  for (int* const variable : variables)
    for (const int bias : {1, n / 2, -n}) use_through(variable, bias, where, out);
  puts("PASS");
}
