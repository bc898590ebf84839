#include "filters.h"

__global__ void sharpen_pixels(float* image, const float* blurred, float amount, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) image[i] += amount * (image[i] - blurred[i]);
}

void sharpen(float* image, const float* blurred, float amount, int side) {
  sharpen_pixels<<<(side * side + 255) / 256, 256>>>(image, blurred, amount, side * side);
}
