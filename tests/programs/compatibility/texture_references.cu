// Texture references on linear memory and on an array, bound again between launches.
#include "check.h"

texture<int, 1, cudaReadModeElementType> numbers;
static texture<float, cudaTextureType2D> picture;
texture<uchar2, 1, cudaReadModeNormalizedFloat> shades;

__global__ void gather(int* out) { out[threadIdx.x] = tex1Dfetch(numbers, 7 - threadIdx.x); }

__global__ void sample(float* out) {
  out[0] = tex2D(picture, 0.75f, 0.25f);
  out[1] = tex2D(picture, 1.25f, 0.75f);
  out[2] = tex1Dfetch(shades, 0).y;
}

int main() {
  Results<int, 8> results, inputs[2];
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 8; ++i) inputs[round].host[i] = 10 * round + i;
    CHECK_CUDA(cudaMemcpy(inputs[round].device, inputs[round].host, 32, cudaMemcpyHostToDevice));
    CHECK_CUDA(cudaBindTexture(0, numbers, inputs[round].device, 32));
    gather<<<1, 8>>>(results.device);
    for (int i = 0; i < 8; ++i) CHECK(results.fetch()[i] == 10 * round + 7 - i);
  }
  CHECK_CUDA(cudaUnbindTexture(numbers));

  const float pixels[2][2] = {{1, 2}, {3, 4}};
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaArray_t array;
  CHECK_CUDA(cudaMallocArray(&array, &format, 2, 2));
  CHECK_CUDA(cudaMemcpy2DToArray(array, 0, 0, pixels, 8, 8, 2, cudaMemcpyHostToDevice));
  Results<uchar2, 1> white;
  CHECK_CUDA(cudaMemset(white.device, 255, 2));
  CHECK_CUDA(cudaBindTexture(0, shades, white.device));

  Results<float, 3> samples;
  picture.normalized = true;
  for (const bool wrap : {false, true}) {
    if (wrap) picture.addressMode[0] = cudaAddressModeWrap;
    CHECK_CUDA(cudaBindTextureToArray(picture, array, format));
    sample<<<1, 1>>>(samples.device);
    const float* out = samples.fetch();
    CHECK(out[0] == 2 && out[1] == (wrap ? 3 : 4) && out[2] == 1);
  }
  puts("PASS");
}
