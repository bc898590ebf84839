// Every way to read and write an array follows every other, and all see the same texels.
// flags: -Wno-unsplit-kernel
#include "../compatibility/check.h"

#include <algorithm>
#include <random>
#include <vector>

constexpr int width = 96, height = 128, cells = width * height, pitch = 4 * width;

struct Image {
  Image() {
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
    CHECK_CUDA(cudaMallocArray(&resource.res.array.array, &format, width, height,
                               cudaArraySurfaceLoadStore));
    CHECK_CUDA(cudaMemcpy2DToArray(array(), 0, 0, wanted.data(), pitch, pitch, height,
                                   cudaMemcpyHostToDevice));
    open();
  }
  cudaArray_t array() const { return resource.res.array.array; }
  void open() {
    cudaTextureDesc sampling{};
    sampling.addressMode[0] = sampling.addressMode[1] = cudaAddressModeClamp;
    CHECK_CUDA(cudaCreateSurfaceObject(&surface, &resource));
    CHECK_CUDA(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  }
  void reopen() {
    CHECK_CUDA(cudaDeviceSynchronize());
    CHECK_CUDA(cudaDestroySurfaceObject(surface));
    CHECK_CUDA(cudaDestroyTextureObject(texture));
    open();
  }
  int clamped(int x, int y) const {
    return wanted[std::min(std::max(y, 0), height - 1) * width + std::min(std::max(x, 0), width - 1)];
  }

  cudaResourceDesc resource{cudaResourceTypeArray};
  cudaSurfaceObject_t surface = 0;
  cudaTextureObject_t texture = 0;
  std::vector<int> wanted = std::vector<int>(cells);
};

__host__ __device__ int mixed(int value, int x, int y, int salt) {
  return (3 * value + x + 7 * y + salt) % 100003;
}
template <class Visit>
__device__ void for_own_cells(Visit visit) {
  for (int y = blockIdx.y * blockDim.y + threadIdx.y; y < height; y += gridDim.y * blockDim.y)
    for (int x = blockIdx.x * blockDim.x + threadIdx.x; x < width; x += gridDim.x * blockDim.x)
      visit(x, y);
}
__device__ void shift(cudaSurfaceObject_t from, cudaSurfaceObject_t to, int by, int salt) {
  for_own_cells([&](int x, int y) {
    const int value = surf2Dread<int>(from, 4 * (x - by), y + by, cudaBoundaryModeClamp);
    if ((x + y + salt) % 5) surf2Dwrite(mixed(value, x, y, salt), to, 4 * x, y);
  });
}

__global__ void from_surface(cudaSurfaceObject_t from, cudaSurfaceObject_t to, int by, int salt) {
  shift(from, to, by, salt);
}
__global__ void from_stored_surface(const cudaSurfaceObject_t* objects, int by, int salt) {
  shift(objects[0], objects[1], by, salt);
}
__global__ void from_texture(cudaTextureObject_t from, cudaSurfaceObject_t to, int by, int salt) {
  for_own_cells([&](int x, int y) {
    const int value = tex2D<int>(from, x - by + 0.5f, y + by + 0.5f);
    if ((x + y + salt) % 5) surf2Dwrite(mixed(value, x, y, salt), to, 4 * x, y);
  });
}
__global__ void sample(cudaTextureObject_t from, int* out) {
  for_own_cells([&](int x, int y) { out[y * width + x] = tex2D<int>(from, x + 0.5f, y + 0.5f); });
}
__global__ void sample_stored(const cudaTextureObject_t* from, int* out) {
  for_own_cells([&](int x, int y) { out[y * width + x] = tex2D<int>(*from, x + 0.5f, y + 0.5f); });
}

int main() {
  std::mt19937 random(1);
  const auto below = [&](int bound) { return int(random() % bound); };
  Image images[3];
  std::vector<int> found(cells);
  int* linear;
  unsigned long long* objects;
  CHECK_CUDA(cudaMalloc(&linear, 4 * cells));
  CHECK_CUDA(cudaMalloc(&objects, 16));
  const dim3 grids[][2]{{{1, height}, {width}},   {{width / 8, height / 8}, {8, 8}},
                        {{width}, {1, height}},   {{1}, {32, 4}},
                        {{2, 9}, {16, 2}}};

  for (int step = 0; step < 150; ++step) {
    const int source = below(3), kind = below(11), by = below(7) - 3;
    Image &from = images[source], &to = images[(source + 1 + below(2)) % 3];
    const dim3* const shape = grids[below(5)];
    const int left = below(width), top = below(height);
    const int columns = 1 + below(width - left), rows = 1 + below(height - top);
    if (kind < 5) {
      const unsigned long long pair[]{from.surface, to.surface};
      if (kind < 2) from_surface<<<shape[0], shape[1]>>>(from.surface, to.surface, by, step);
      else if (kind < 4) from_texture<<<shape[0], shape[1]>>>(from.texture, to.surface, by, step);
      else {
        CHECK_CUDA(cudaMemcpy(objects, pair, 16, cudaMemcpyHostToDevice));
        from_stored_surface<<<shape[0], shape[1]>>>(objects, by, step);
      }
      for (int y = 0; y < height; ++y)
        for (int x = 0; x < width; ++x)
          if ((x + y + step) % 5)
            to.wanted[y * width + x] = mixed(from.clamped(x - by, y + by), x, y, step);
    } else if (kind < 7) {
      CHECK_CUDA(kind == 5
                     ? cudaMemcpy2DArrayToArray(to.array(), 4 * left, top, from.array(), 0, 0,
                                                4 * columns, rows)
                     : cudaMemcpy2DToArray(to.array(), 4 * left, top, from.wanted.data(), pitch,
                                           4 * columns, rows, cudaMemcpyHostToDevice));
      for (int y = 0; y < rows; ++y)
        std::copy_n(&from.wanted[y * width], columns, &to.wanted[(top + y) * width + left]);
    } else if (kind == 7) {
      from.reopen();
    } else if (kind == 8) {
      CHECK_CUDA(cudaMemcpy2DFromArray(found.data(), pitch, from.array(), 0, 0, pitch, height,
                                       cudaMemcpyDeviceToHost));
      CHECK(found == from.wanted);
    } else {
      CHECK_CUDA(cudaMemcpy(objects, &from.texture, 8, cudaMemcpyHostToDevice));
      if (kind == 9) sample<<<shape[0], shape[1]>>>(from.texture, linear);
      else sample_stored<<<shape[0], shape[1]>>>(objects, linear);
      CHECK_CUDA(cudaMemcpy(found.data(), linear, 4 * cells, cudaMemcpyDeviceToHost));
      CHECK(found == from.wanted);
    }
  }
  puts("PASS");
}
