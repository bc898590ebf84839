#include "filters.h"

__global__ void blur_pixels(const float* in, float* out, int side) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
  if (x >= side) return;
  const int above = max(y - 1, 0), below = min(y + 1, side - 1);
  const int left = max(x - 1, 0), right = min(x + 1, side - 1);
  const float row = in[y * side + left] + in[y * side + x] + in[y * side + right];
  out[y * side + x] = (in[above * side + x] + row + in[below * side + x]) / 5;
}

void blur(const float* in, float* out, int side) {
  blur_pixels<<<dim3((side + 127) / 128, side), 128>>>(in, out, side);
}
