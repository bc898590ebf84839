// Surface objects: their shapes and boundary modes, and that copies and textures see their writes.
// flags: -Wno-unsplit-kernel
#include "../compatibility/check.h"

#include <numeric>
#include <vector>

constexpr int width = 40, height = 6, depth = 3, cells = width * height;

__global__ void shift(cudaSurfaceObject_t from, cudaSurfaceObject_t to) {
  const int x = threadIdx.x, y = blockIdx.x;
  const float left = surf2Dread<float>(from, 4 * (x - 1), y, cudaBoundaryModeClamp);
  const float below = surf2Dread<float>(from, 4 * x, y + 1, cudaBoundaryModeZero);
  surf2Dwrite(left + 1000 * below, to, 4 * x, y, cudaBoundaryModeZero);
}

__global__ void sample(cudaTextureObject_t texture, float* out) {
  out[blockIdx.x * width + threadIdx.x] = tex2D<float>(texture, threadIdx.x, blockIdx.x);
}

__global__ void to_layers(cudaSurfaceObject_t volume, cudaSurfaceObject_t layers) {
  const int x = threadIdx.x, y = threadIdx.y, z = blockIdx.x;
  const uchar4 texel = surf3Dread<uchar4>(volume, 4 * x, y, z);
  surf2DLayeredwrite(make_short2(texel.x, -texel.y), layers, 4 * x, y, z);
}

__device__ void add(cudaSurfaceObject_t surface, float amount, int y) {
  surf2Dwrite(surf2Dread<float>(surface, 4 * threadIdx.x, y) + amount, surface, 4 * threadIdx.x, y);
}
__global__ void add_in_parts(cudaSurfaceObject_t surface) { add(surface, 1, blockIdx.x); }
__global__ void add_in_one_block(cudaSurfaceObject_t surface) {
  for (int y = 0; y < height; ++y) add(surface, 10, y);
}
/// Only the driver's own array can serve this one.
__global__ void add_through_memory(const cudaSurfaceObject_t* surface) { add(*surface, 100, blockIdx.x); }
__global__ void sample_in_one_block(cudaTextureObject_t texture, float* out) {
  for (int y = 0; y < height; ++y) out[y * width + threadIdx.x] = tex2D<float>(texture, threadIdx.x, y);
}

__global__ void sample_top(cudaTextureObject_t texture, float* out, int rows) {
  if (blockIdx.x < rows)
    out[blockIdx.x * width + threadIdx.x] = tex2D<float>(texture, threadIdx.x, blockIdx.x);
}

__global__ void read_words(cudaSurfaceObject_t line, unsigned* out, int first) {
  out[blockIdx.x] = surf1Dread<unsigned>(line, 4 * (first + blockIdx.x), cudaBoundaryModeClamp);
}
__global__ void write_word(cudaSurfaceObject_t line, unsigned word, int first) {
  if (blockIdx.x == gridDim.x - 1) surf1Dwrite(word, line, 4 * first, cudaBoundaryModeClamp);
}

struct Image {
  template <class Texel>
  Image(Texel, int slices, unsigned flags = 0) : extent{width, height, size_t(slices ? slices : 1)} {
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<Texel>();
    CHECK_CUDA(cudaMalloc3DArray(&resource.res.array.array, &format, make_cudaExtent(width, height, slices),
                                 flags | cudaArraySurfaceLoadStore));
    CHECK_CUDA(cudaCreateSurfaceObject(&surface, &resource));
  }
  ~Image() {
    CHECK_CUDA(cudaFreeArray(resource.res.array.array));
    CHECK_CUDA(cudaDestroySurfaceObject(surface));
  }
  void copy(void* host, cudaMemcpyKind kind) const {
    cudaMemcpy3DParms copy{};
    const bool uploads = kind == cudaMemcpyHostToDevice;
    (uploads ? copy.srcPtr : copy.dstPtr) = {host, 4 * width, width, height};
    (uploads ? copy.dstArray : copy.srcArray) = resource.res.array.array;
    copy.extent = extent;
    copy.kind = kind;
    CHECK_CUDA(cudaMemcpy3D(&copy));
  }

  cudaExtent extent;
  cudaResourceDesc resource{cudaResourceTypeArray};
  cudaSurfaceObject_t surface = 0;
};

void planes() {
  const Image from(0.0F, 0), to(0.0F, 0);
  cudaTextureObject_t texture = 0;
  const cudaTextureDesc sampling{};
  CHECK_CUDA(cudaCreateTextureObject(&texture, &to.resource, &sampling, nullptr));
  cudaSurfaceObject_t again = 0;
  CHECK_CUDA(cudaCreateSurfaceObject(&again, &from.resource));
  Results<float, cells> sampled;
  for (const float first : {1, 500}) {
    std::vector<float> in(cells), out(cells);
    std::iota(in.begin(), in.end(), first);
    from.copy(in.data(), cudaMemcpyHostToDevice);
    shift<<<height, 64>>>(again, to.surface);
    sample<<<height, width>>>(texture, sampled.device);
    to.copy(out.data(), cudaMemcpyDeviceToHost);
    sampled.fetch();
    for (int i = 0; i < cells; ++i) {
      CHECK(out[i] == in[i - (i % width > 0)] + 1000 * (i + width < cells ? in[i + width] : 0));
      CHECK(sampled.host[i] == out[i]);
    }
  }
  cudaResourceDesc resource{};
  CHECK_CUDA(cudaGetSurfaceObjectResourceDesc(&resource, again));
  CHECK(resource.res.array.array == from.resource.res.array.array);
  CHECK_CUDA(cudaDestroySurfaceObject(again));
  CHECK_CUDA(cudaDestroyTextureObject(texture));
}

void volumes() {
  const Image volume(uchar4{}, depth), layers(short2{}, depth, cudaArrayLayered);
  std::vector<int> in(depth * cells);
  std::vector<short2> out(in.size());
  std::iota(in.begin(), in.end(), 0);
  volume.copy(in.data(), cudaMemcpyHostToDevice);
  to_layers<<<depth, dim3(width, height)>>>(volume.surface, layers.surface);
  layers.copy(out.data(), cudaMemcpyDeviceToHost);
  for (const int i : in) CHECK(out[i].x == i % 256 && out[i].y == -(i / 256));
}

void kernels_of_all_kinds() {
  const Image image(0.0F, 0);
  cudaTextureObject_t texture = 0;
  const cudaTextureDesc sampling{};
  CHECK_CUDA(cudaCreateTextureObject(&texture, &image.resource, &sampling, nullptr));
  Results<cudaSurfaceObject_t, 1> stored;
  CHECK_CUDA(cudaMemcpy(stored.device, &image.surface, sizeof image.surface, cudaMemcpyHostToDevice));
  Results<float, cells> sampled;
  std::vector<float> zeros(cells);
  image.copy(zeros.data(), cudaMemcpyHostToDevice);
  float total = 0;
  for (const int kind : {0, 2, 0, 1, 2, 1, 0, 0, 2, 2, 1}) {
    if (kind == 0) add_in_parts<<<height, width>>>(image.surface);
    if (kind == 1) add_in_one_block<<<1, width>>>(image.surface);
    if (kind == 2) add_through_memory<<<height, width>>>(stored.device);
    total += kind == 0 ? 1 : kind == 1 ? 10 : 100;
    if (int(total) % 2 == 0)
      sample<<<height, width>>>(texture, sampled.device);
    else
      sample_in_one_block<<<1, width>>>(texture, sampled.device);
    sampled.fetch();
    for (const float value : sampled.host) CHECK(value == total);
  }
  CHECK_CUDA(cudaDestroyTextureObject(texture));
}

void parts_that_fetch_nothing() {
  const Image image(0.0F, 0);
  cudaTextureObject_t texture = 0;
  const cudaTextureDesc sampling{};
  CHECK_CUDA(cudaCreateTextureObject(&texture, &image.resource, &sampling, nullptr));
  Results<float, cells> sampled;
  float total = 0;
  for (const bool is_painted : {false, true})
    for (const int rows : {0, 1}) {
      std::vector<float> texels(cells, ++total);
      if (is_painted)
        add_in_parts<<<height, width>>>(image.surface);
      else
        image.copy(texels.data(), cudaMemcpyHostToDevice);
      sample_top<<<height, width>>>(texture, sampled.device, rows);
      sample_top<<<height, width>>>(texture, sampled.device, height);
      sampled.fetch();
      for (const float value : sampled.host) CHECK(value == total);
    }
  CHECK_CUDA(cudaDestroyTextureObject(texture));
}

/// Its last three bytes hold no word, so words from there on are clamped to the one before.
void ragged_line() {
  constexpr int words = 256, blocks = 16;
  const std::vector<unsigned char> bytes(4 * words + 3, 7);
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<unsigned char>();
  cudaResourceDesc resource{cudaResourceTypeArray};
  cudaArray_t& array = resource.res.array.array;
  CHECK_CUDA(cudaMallocArray(&array, &format, bytes.size(), 0, cudaArraySurfaceLoadStore));
  CHECK_CUDA(cudaMemcpy2DToArray(array, 0, 0, bytes.data(), bytes.size(), bytes.size(), 1,
                                 cudaMemcpyHostToDevice));
  cudaSurfaceObject_t line = 0;
  CHECK_CUDA(cudaCreateSurfaceObject(&line, &resource));
  Results<unsigned, blocks> found;
  for (const int first : {words, words + 100}) {
    write_word<<<blocks, 1>>>(line, first, first);
    read_words<<<blocks, 1>>>(line, found.device, first);
    found.fetch();
    for (const unsigned word : found.host) CHECK(word == first);
  }
  CHECK_CUDA(cudaDestroySurfaceObject(line));
  CHECK_CUDA(cudaFreeArray(array));
}

int main() {
  parts_that_fetch_nothing();
  ragged_line();
  planes();
  kernels_of_all_kinds();
  volumes();
  cudaSurfaceObject_t surface = 0;
  const cudaResourceDesc linear{cudaResourceTypeLinear};
  CHECK(cudaCreateSurfaceObject(&surface, &linear) == cudaErrorInvalidValue);
  CHECK(cudaDestroySurfaceObject(12345) == cudaErrorInvalidResourceHandle);
  puts("PASS");
}
