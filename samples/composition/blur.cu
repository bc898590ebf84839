#include "filters.h"

__global__ void blur_rows(const float* in, float* out, int side) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
  if (x >= side) return;
  const int above = max(y - 1, 0), below = min(y + 1, side - 1);
  out[y * side + x] = (in[above * side + x] + in[y * side + x] + in[below * side + x]) / 3;
}

void blur(const float* in, float* out, int side) {
  blur_rows<<<dim3((side + 127) / 128, side), 128>>>(in, out, side);
}
