// Repeats a gather through an index list. Usage: lists near|far STEPS
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

__global__ void gather(const float* in, const int* list, float* out) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  out[i] = in[list[i]];
}

int main(int, char** argv) {
  constexpr size_t count = 48 << 20;
  const size_t stride = std::string(argv[1]) == "near" ? 1 : 1000003;
  std::vector<int> indices(count);
  for (size_t i = 0; i < count; ++i) indices[i] = (i * stride + 5) % count;
  float *in, *out;
  int* list;
  cudaMalloc(&in, count * sizeof(float));
  cudaMalloc(&out, count * sizeof(float));
  cudaMalloc(&list, count * sizeof(int));
  cudaMemcpy(list, indices.data(), count * sizeof(int), cudaMemcpyHostToDevice);
  for (int step = std::atoi(argv[2]); step > 0; --step, std::swap(in, out))
    gather<<<count / 256, 256>>>(in, list, out);
  return cudaDeviceSynchronize() != cudaSuccess;
}
