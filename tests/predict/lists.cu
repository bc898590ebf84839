// Repeats a gather through an index list. Usage: lists near|far|biased STEPS
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

__global__ void gather(const float* in, const int* list, float* out) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  out[i] = in[list[i]];
}

/// Nothing bounds this index, so the pointer may be meant for another allocation than it lies in.
__global__ void scatter(const float* in, float* out) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  out[int(in[i])] = in[i];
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
    if (std::string(argv[1]) == "biased")
      scatter<<<count / 256, 256>>>(in, out + 1);
    else
      gather<<<count / 256, 256>>>(in, list, out);
  return cudaDeviceSynchronize() != cudaSuccess;
}
