// Steps that go from surface to surface keep their arrays spread, in every shape.
// expect: split
// traffic on 4 devices: uploaded=0 extra=70000
#include "../compatibility/check.h"

#include <vector>

constexpr int width = 64, height = 256, cells = width * height, steps = 20;

struct Image {
  template <class Texel>
  Image(Texel, cudaExtent extent, unsigned flags = 0) {
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<Texel>();
    CHECK_CUDA(cudaMalloc3DArray(&resource.res.array.array, &format, extent,
                                 flags | cudaArraySurfaceLoadStore));
    CHECK_CUDA(cudaCreateSurfaceObject(&surface, &resource));
  }

  cudaResourceDesc resource{cudaResourceTypeArray};
  cudaSurfaceObject_t surface = 0;
};
struct Pair {
  cudaSurfaceObject_t even, odd;
};

__global__ void number(cudaSurfaceObject_t plane) {
  surf2Dwrite(int(blockIdx.x * width + threadIdx.x), plane, 4 * threadIdx.x, blockIdx.x);
}
__global__ void smooth(Pair planes, int step) {
  const int x = threadIdx.x, y = blockIdx.x;
  const cudaSurfaceObject_t from = step % 2 ? planes.odd : planes.even;
  const int above = surf2Dread<int>(from, 4 * x, y - 1, cudaBoundaryModeClamp);
  const int below = surf2Dread<int>(from, 4 * (x + 1), y + 1, cudaBoundaryModeZero);
  surf2Dwrite((above + 2 * below) % 1009, step % 2 ? planes.even : planes.odd, 4 * x, y);
}

/// Neighbouring blocks write bytes of one step of the line.
__global__ void fill_line(cudaSurfaceObject_t line) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  surf1Dwrite((unsigned char)(3 * x), line, x, cudaBoundaryModeZero);
}
__global__ void fill_layers(cudaSurfaceObject_t line, cudaSurfaceObject_t layers) {
  const int layer = blockIdx.x;
  const float value =
      surf1Dread<unsigned char>(line, 3 * layer + threadIdx.x, cudaBoundaryModeClamp);
  surf1DLayeredwrite(make_float2(value, -value), layers, 8 * threadIdx.x, layer);
}
__global__ void read_layers(cudaSurfaceObject_t layers, float* out) {
  const float2 texel = surf1DLayeredread<float2>(layers, 8 * threadIdx.x, height - 1 - blockIdx.x);
  out[blockIdx.x * blockDim.x + threadIdx.x] = 2 * texel.x + texel.y;
}

void planes() {
  const Image even(0, {width, height}), odd(0, {width, height});
  number<<<height, width>>>(even.surface);
  std::vector<int> wanted(cells), found(cells);
  for (int i = 0; i < cells; ++i) wanted[i] = i;
  for (int step = 0; step < steps; ++step) {
    smooth<<<height, width>>>({even.surface, odd.surface}, step);
    const std::vector<int> from = wanted;
    for (int i = 0; i < cells; ++i) {
      const bool has_below = i + width < cells && i % width + 1 < width;
      wanted[i] =
          (from[i < width ? i : i - width] + 2 * (has_below ? from[i + width + 1] : 0)) % 1009;
    }
  }
  CHECK_CUDA(cudaMemcpy2DFromArray(found.data(), 4 * width, even.resource.res.array.array, 0, 0,
                                   4 * width, height, cudaMemcpyDeviceToHost));
  CHECK(found == wanted);
}

void lines() {
  constexpr int length = 3 * height - 5, texels = 8;
  const Image line((unsigned char)0, {length}),
      layers(float2{}, {texels, 0, height}, cudaArrayLayered);
  Results<float, height * texels> out;
  fill_line<<<height + 1, 3>>>(line.surface);
  fill_layers<<<height, texels>>>(line.surface, layers.surface);
  read_layers<<<height, texels>>>(layers.surface, out.device);
  const float* found = out.fetch();
  for (int i = 0; i < height * texels; ++i)
    CHECK(found[i] == 3 * std::min(3 * (height - 1 - i / texels) + i % texels, length - 1) % 256);
}

int main() {
  planes();
  lines();
  puts("PASS");
}
