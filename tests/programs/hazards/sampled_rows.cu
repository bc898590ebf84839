// A device needs only the rows of a texture under its coordinates, whatever the sampling. Each
// launch is compared with the same work in a single block, which one device does.
#include "../language/expect.h"

constexpr int width = 64, height = 96, cells = width * height;

struct Sources {
  int which;
  cudaTextureObject_t even, odd;
};

template <class Fetch>
__device__ void for_rows(float* out, Fetch fetch) {
  for (int y = blockIdx.x; y < height; y += gridDim.x) out[y * width + threadIdx.x] = fetch(y);
}
__global__ void shifted(float* out, cudaTextureObject_t texture) {
  for_rows(out, [&](int y) {
    return tex2D<float>(texture, threadIdx.x, y - 2.25f) + tex2D<float>(texture, 0, y + 3);
  });
}
/// Its first row is a parameter, so that a launch of one block can stand for any block.
__global__ void scaled(float* out, Sources sources, int first, float scale, float shift) {
  const int y = first + blockIdx.x;
  out[y * width + threadIdx.x] =
      tex2D<float>(sources.which ? sources.odd : sources.even, 0.3f, y * scale + shift);
}
__global__ void listed(float* out, cudaTextureObject_t texture, const int* list) {
  for_rows(out, [&](int y) { return tex1Dfetch<float>(texture, list[y] + threadIdx.x); });
}
__global__ void fills(float* out, int seed) { out[rank_in_grid()] = rank_in_grid() * seed % 1013; }

cudaTextureObject_t texture_of(const cudaResourceDesc& resource, const cudaTextureDesc& sampling) {
  cudaTextureObject_t texture = 0;
  require_success("texture", cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  return texture;
}

int main() {
  float *const image = zeroed<float>(cells), *const split = zeroed<float>(cells),
               *const whole = zeroed<float>(cells);
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc pitched{cudaResourceTypePitch2D}, array{cudaResourceTypeArray},
      linear{cudaResourceTypeLinear};
  pitched.res.pitch2D = {image, format, width, height, width * sizeof(float)};
  linear.res.linear = {image, format, cells * sizeof(float)};
  cudaMallocArray(&array.res.array.array, &format, width, height);
  int round = 0;
  const auto change_image = [&] {
    fills<<<height, width>>>(image, ++round);
    cudaMemcpy2DToArray(array.res.array.array, 0, 0, image, width * sizeof(float),
                        width * sizeof(float), height, cudaMemcpyDeviceToDevice);
  };
  const auto compare = [&](const char* what) {
    if (download(what, split, cells) != download(what, whole, cells))
      std::printf("FAIL %s in round %d\n", what, round), ++failures;
  };

  for (const cudaResourceDesc& resource : {pitched, array})
    for (const cudaTextureFilterMode filter : {cudaFilterModePoint, cudaFilterModeLinear})
      for (const auto mode : {cudaAddressModeClamp, cudaAddressModeWrap, cudaAddressModeMirror}) {
        cudaTextureDesc sampling{{mode, mode}, filter};
        sampling.normalizedCoords = mode != cudaAddressModeClamp;
        const cudaTextureObject_t texture = texture_of(resource, sampling);
        const float unit = sampling.normalizedCoords ? 1.0f / height : 1;
        for (const float shift : {-7.4f, 5.0f}) {
          change_image();
          scaled<<<height, width>>>(split, {1, 0, texture}, 0, unit, shift * unit);
          for (int y = 0; y < height; ++y)
            scaled<<<1, width>>>(whole, {0, texture, 0}, y, unit, shift * unit);
          compare("scaled coordinates");
        }
        change_image();
        shifted<<<height, width>>>(split, texture);
        shifted<<<1, width>>>(whole, texture);
        compare("shifted coordinates");
        cudaDestroyTextureObject(texture);
      }

  std::vector<int> starts(height);
  for (int y = 0; y < height; ++y) starts[y] = y % 5 ? (height - y) * width - 7 : -3;
  int* const list = zeroed<int>(height);
  cudaMemcpy(list, starts.data(), height * sizeof(int), cudaMemcpyHostToDevice);
  const cudaTextureObject_t texture = texture_of(linear, {});
  change_image();
  listed<<<height, width>>>(split, texture, list);
  listed<<<1, width>>>(whole, texture, list);
  compare("listed indices");
  return verdict();
}
