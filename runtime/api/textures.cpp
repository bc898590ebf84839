// CUDA arrays, and texture and surface objects.
#include "runtime/api/api.h"

using namespace mekong;
using namespace mekong::api;

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                            cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

cudaError_t cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* format,
                              cudaExtent extent, unsigned flags) {
  return guarded([&] {
    out(array) = nullptr;
    *array = engine().create_array(out(format), extent, flags);
  });
}

cudaError_t cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* format,
                            std::size_t width, std::size_t height, unsigned flags) {
  return cudaMalloc3DArray(array, format, {width, height, 0}, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
  return guarded([&] {
    if (array) engine().destroy(array);
  });
}

cudaError_t cudaArrayGetInfo(cudaChannelFormatDesc* format, cudaExtent* extent, unsigned* flags,
                             cudaArray_t handle) {
  return guarded([&] {
    const Array array = engine().array(handle);
    if (format) *format = array.format;
    if (extent) *extent = array.extent;
    if (flags) *flags = array.flags;
  });
}

cudaError_t cudaGetChannelDesc(cudaChannelFormatDesc* format, cudaArray_const_t array) {
  return guarded([&] { out(format) = engine().array(array).format; });
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t* texture, const cudaResourceDesc* resource,
                                    const cudaTextureDesc* sampling,
                                    const cudaResourceViewDesc* view) {
  return guarded([&] {
    if (view) throw Error(cudaErrorNotSupported, "resource views of textures are not supported");
    out(texture) = 0;
    *texture = engine().create_texture({out(resource), out(sampling)});
  });
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t texture) {
  return guarded([&] {
    if (texture) engine().destroy(texture);
  });
}

cudaError_t cudaGetTextureObjectResourceDesc(cudaResourceDesc* resource,
                                             cudaTextureObject_t texture) {
  return guarded([&] { out(resource) = engine().texture(texture).resource; });
}

cudaError_t cudaGetTextureObjectTextureDesc(cudaTextureDesc* sampling,
                                            cudaTextureObject_t texture) {
  return guarded([&] { out(sampling) = engine().texture(texture).sampling; });
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t* surface,
                                    const cudaResourceDesc* resource) {
  return guarded([&] {
    out(surface) = 0;
    *surface = engine().create_surface(out(resource));
  });
}

cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t surface) {
  return guarded([&] {
    if (surface) engine().destroy_surface(surface);
  });
}

cudaError_t cudaGetSurfaceObjectResourceDesc(cudaResourceDesc* resource,
                                             cudaSurfaceObject_t surface) {
  return guarded([&] { out(resource) = engine().surface_resource(surface); });
}
