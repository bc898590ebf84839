// Texture objects over every kind of memory, against values worked out from the programming guide.
// flags: -Wno-deprecated-declarations
#include "common.h"

enum class Fetch { index, line, plane, volume, layer, gather, second_channel };

__global__ void fetch(float* out, cudaTextureObject_t texture, Fetch how, float x, float y,
                      float z) {
  switch (how) {
  case Fetch::index:
    *out = tex1Dfetch<int>(texture, static_cast<int>(x));
    break;
  case Fetch::line:
    *out = tex1D<float>(texture, x);
    break;
  case Fetch::plane:
    *out = tex2D<float>(texture, x, y);
    break;
  case Fetch::volume:
    *out = tex3D<float>(texture, x, y, z);
    break;
  case Fetch::layer:
    *out = tex2DLayered<float>(texture, x, y, static_cast<int>(z));
    break;
  case Fetch::gather: {
    const float4 around = tex2Dgather<float4>(texture, x, y);
    *out = ((around.x * 10 + around.y) * 10 + around.z) * 10 + around.w;
    break;
  }
  case Fetch::second_channel:
    *out = tex1D<float2>(texture, x).y;
    break;
  }
}

__global__ void mirror_through(int* out, cudaTextureObject_t texture) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = tex1Dfetch<int>(texture, n - 1 - i);
}

float at(cudaTextureObject_t texture, Fetch how, float x, float y = 0, float z = 0) {
  Results<float, 1> result;
  fetch<<<1, 1>>>(result.device, texture, how, x, y, z);
  return *result.fetch();
}

cudaTextureDesc sampling(cudaTextureAddressMode mode, cudaTextureFilterMode filter,
                         bool normalised = false) {
  cudaTextureDesc description{{mode, mode, mode}, filter};
  description.normalizedCoords = normalised;
  return description;
}

cudaTextureObject_t over(const cudaResourceDesc& resource, const cudaTextureDesc& description) {
  cudaTextureObject_t texture = 0;
  CHECK_CUDA(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
  return texture;
}

cudaTextureObject_t over(cudaArray_t array, const cudaTextureDesc& description) {
  cudaResourceDesc resource{cudaResourceTypeArray};
  resource.res.array.array = array;
  return over(resource, description);
}

/// 4 texels wide, and filled with 0, 1, 2...
cudaArray_t counting_array(size_t height, size_t depth, unsigned flags = 0) {
  float texels[16];
  for (int i = 0; i < 16; ++i) texels[i] = i;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaMemcpy3DParms copy{};
  CHECK_CUDA(cudaMalloc3DArray(&copy.dstArray, &format, {4, height, depth}, flags));
  copy.extent = {4, height ? height : 1, depth ? depth : 1};
  copy.srcPtr = {texels, 4 * sizeof(float), 4, copy.extent.height};
  copy.kind = cudaMemcpyHostToDevice;
  CHECK_CUDA(cudaMemcpy3D(&copy));
  return copy.dstArray;
}

const cudaTextureDesc nearest = sampling(cudaAddressModeClamp, cudaFilterModePoint),
                      smooth = sampling(cudaAddressModeClamp, cudaFilterModeLinear);

void linear_memory() {
  int *in = device_array(), *out = device_array();
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {in, cudaCreateChannelDesc<int>(), bytes};
  const cudaTextureObject_t texture = over(resource, nearest);
  // The texture sees what split kernels write after it was made.
  for (const int first : {1, 50}) {
    count_from<<<blocks, threads>>>(in, first);
    mirror_through<<<blocks, threads>>>(out, texture);
    CHECK(counts(out, first + n - 1, -1));
  }
  CHECK(at(texture, Fetch::index, n) == 0 && at(texture, Fetch::index, -1) == 0);
  CHECK_CUDA(cudaDestroyTextureObject(texture));
  CHECK_FAILS(cudaDestroyTextureObject(texture), cudaErrorInvalidResourceHandle);

  const float rows[2][2] = {{1, 2}, {3, 4}};
  CHECK_CUDA(cudaMemcpy2D(in, 512, rows, 8, 8, 2, cudaMemcpyHostToDevice));
  resource.resType = cudaResourceTypePitch2D;
  resource.res.pitch2D = {in, cudaCreateChannelDesc<float>(), 2, 2, 512};
  CHECK(at(over(resource, smooth), Fetch::plane, 1, 1) == 2.5F);

  cudaTextureObject_t refused = 0;
  resource.res.pitch2D.desc = cudaCreateChannelDesc<int>();
  CHECK_FAILS(cudaCreateTextureObject(&refused, &resource, &smooth, nullptr),
              cudaErrorInvalidFilterSetting);
  resource.res.pitch2D.height = n;
  CHECK_FAILS(cudaCreateTextureObject(&refused, &resource, &nearest, nullptr),
              cudaErrorInvalidValue);
}

void address_modes() {
  cudaArray_t line = counting_array(0, 0);
  CHECK(at(over(line, nearest), Fetch::line, 2.9F) == 2 &&
        at(over(line, nearest), Fetch::line, 9) == 3);
  CHECK(at(over(line, smooth), Fetch::line, 1.75F) == 1.25F);
  CHECK(at(over(line, sampling(cudaAddressModeBorder, cudaFilterModeLinear)), Fetch::line, 4) ==
        1.5F);
  CHECK(at(over(line, sampling(cudaAddressModeWrap, cudaFilterModePoint, true)), Fetch::line,
           -0.3F) == 2);
  CHECK(at(over(line, sampling(cudaAddressModeWrap, cudaFilterModeLinear, true)), Fetch::line, 0) ==
        1.5F);
  CHECK(at(over(line, sampling(cudaAddressModeMirror, cudaFilterModePoint, true)), Fetch::line,
           1.3F) == 2);
}

void arrays() {
  CHECK(at(over(counting_array(2, 2), smooth), Fetch::volume, 1, 1, 1) == 6.5F);
  CHECK(at(over(counting_array(2, 2, cudaArrayLayered), smooth), Fetch::layer, 1, 1, 1) == 10.5F);
  cudaArray_t plane = counting_array(2, 0, cudaArrayTextureGather);
  const cudaTextureObject_t texture = over(plane, nearest);
  CHECK(at(texture, Fetch::gather, 2, 1) == 5621);

  // This starts in one row and ends in the next.
  const float changed[] = {30, 40, 50};
  float column[2];
  CHECK_CUDA(cudaMemcpyToArray(plane, 12, 0, changed, sizeof changed, cudaMemcpyHostToDevice));
  CHECK(at(texture, Fetch::plane, 3, 0) == 30 && at(texture, Fetch::plane, 1, 1) == 50);
  CHECK_CUDA(cudaMemcpy2DFromArray(column, 4, plane, 4, 0, 4, 2, cudaMemcpyDeviceToHost));
  CHECK(column[0] == 1 && column[1] == 50);
  CHECK_FAILS(cudaMemcpy2DToArray(plane, 8, 0, changed, 12, 12, 1, cudaMemcpyDefault),
              cudaErrorInvalidValue);
  CHECK_CUDA(cudaDestroyTextureObject(texture));
  CHECK_CUDA(cudaFreeArray(plane));

  const char2 texels[] = {{0, 127}, {0, -128}};
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<char2>();
  cudaArray_t pairs;
  CHECK_FAILS(cudaMalloc3DArray(&pairs, &format, {2, 2, 6}, cudaArrayCubemap),
              cudaErrorNotSupported);
  CHECK_CUDA(cudaMallocArray(&pairs, &format, 2));
  CHECK_CUDA(cudaMemcpy2DToArray(pairs, 0, 0, texels, 4, 4, 1, cudaMemcpyHostToDevice));
  cudaTextureDesc fractions = smooth;
  fractions.readMode = cudaReadModeNormalizedFloat;
  CHECK(at(over(pairs, fractions), Fetch::second_channel, 0.75F) == 0.5F);
}

int main() {
  linear_memory();
  address_modes();
  arrays();
  puts("PASS");
}
