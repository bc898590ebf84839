// Texture references, which CUDA 12 removed, on top of texture objects. On the host, a reference
// holds its settings. On the device it is only the object that binding made from them.
// A program that has a global `texture` of its own can define MEKC_NO_TEXTURE_REFERENCES.
#pragma once

/// A reference starts as zeros, and the default mode is to clamp.
struct __mekc_address_mode {
  int __difference;
  void operator=(cudaTextureAddressMode __mode) { __difference = __mode ^ cudaAddressModeClamp; }
  operator cudaTextureAddressMode() const {
    return cudaTextureAddressMode(__difference ^ cudaAddressModeClamp);
  }
};

struct textureReference {
  cudaTextureObject_t __object; ///< A kernel that takes the reference as an argument gets this.
  int normalized;
  cudaTextureFilterMode filterMode;
  __mekc_address_mode addressMode[3];
  cudaChannelFormatDesc channelDesc;
};

/// The attribute makes each variable of this type a `__device__` variable of eight bytes.
template <class _T, int _Dimensions = cudaTextureType1D,
          cudaTextureReadMode _Mode = cudaReadModeElementType>
struct __attribute__((device_builtin_texture_type)) texture : textureReference {};

namespace __mekc {

template <class _T, cudaTextureReadMode _Mode>
struct __texel {
  using type = _T;
};
template <class _T>
struct __texel<_T, cudaReadModeNormalizedFloat> {
  template <class _V>
  static auto __floats(_V __v, int, int, int) -> decltype(__v.w, float4());
  template <class _V>
  static auto __floats(_V __v, int, int, long) -> decltype(__v.y, float2());
  template <class _V>
  static auto __floats(_V __v, int, long, long) -> decltype(__v.x, float1());
  static float __floats(_T, long, long, long);
  using type = decltype(__floats(_T(), 0, 0, 0));
};

/// A launch in any stream sees the binding of the time of its call, so the change waits for those
/// before it and is complete for those after it. Only the device's instance knows the old object,
/// since `cudaDeviceReset` destroys that and clears only this instance.
inline cudaError_t __replace_object(const textureReference& __reference,
                                    cudaTextureObject_t __object) {
  const void* const __symbol = &__reference;
  cudaTextureObject_t __old = 0;
  cudaError_t __error = cudaMemcpyFromSymbol(&__old, __symbol, sizeof __old);
  if (__error == cudaSuccess && __old) __error = cudaDeviceSynchronize();
  if (__error == cudaSuccess) __error = cudaMemcpyToSymbol(__symbol, &__object, sizeof __object);
  if (__error == cudaSuccess) __error = cudaStreamSynchronize(0);
  if (__error != cudaSuccess) return __error;
  const_cast<textureReference&>(__reference).__object = __object;
  return cudaDestroyTextureObject(__old);
}

inline cudaError_t __bind(const textureReference& __reference, cudaTextureReadMode __mode,
                          const cudaResourceDesc& __resource, size_t* __offset) {
  cudaTextureDesc __settings = {};
  for (int __axis = 0; __axis < 3; ++__axis)
    __settings.addressMode[__axis] = __reference.addressMode[__axis];
  __settings.filterMode = __reference.filterMode;
  __settings.readMode = __mode;
  __settings.normalizedCoords = __reference.normalized;
  if (__offset) *__offset = 0;
  cudaTextureObject_t __object = 0;
  const cudaError_t __error = cudaCreateTextureObject(&__object, &__resource, &__settings, nullptr);
  return __error == cudaSuccess ? __replace_object(__reference, __object) : __error;
}

} // namespace __mekc

#define __MEKC_FOR_TEXTURE template <class _T, int _Dimensions, cudaTextureReadMode _Mode>
#define __MEKC_TEXTURE const texture<_T, _Dimensions, _Mode>& __reference

__MEKC_FOR_TEXTURE cudaError_t cudaUnbindTexture(__MEKC_TEXTURE) {
  return __mekc::__replace_object(__reference, 0);
}

/// Without a size, the texture reaches as far as a texture can.
__MEKC_FOR_TEXTURE cudaError_t cudaBindTexture(size_t* __offset, __MEKC_TEXTURE, const void* __data,
                                               const cudaChannelFormatDesc& __format,
                                               size_t __size = sizeof(_T) << 27) {
  cudaResourceDesc __resource = {cudaResourceTypeLinear};
  __resource.res.linear = {const_cast<void*>(__data), __format, __size};
  return __mekc::__bind(__reference, _Mode, __resource, __offset);
}

__MEKC_FOR_TEXTURE cudaError_t cudaBindTexture(size_t* __offset, __MEKC_TEXTURE, const void* __data,
                                               size_t __size = sizeof(_T) << 27) {
  return cudaBindTexture(__offset, __reference, __data, cudaCreateChannelDesc<_T>(), __size);
}

__MEKC_FOR_TEXTURE cudaError_t cudaBindTexture2D(size_t* __offset, __MEKC_TEXTURE,
                                                 const void* __data,
                                                 const cudaChannelFormatDesc& __format,
                                                 size_t __width, size_t __height, size_t __pitch) {
  cudaResourceDesc __resource = {cudaResourceTypePitch2D};
  __resource.res.pitch2D = {const_cast<void*>(__data), __format, __width, __height, __pitch};
  return __mekc::__bind(__reference, _Mode, __resource, __offset);
}

__MEKC_FOR_TEXTURE cudaError_t cudaBindTexture2D(size_t* __offset, __MEKC_TEXTURE,
                                                 const void* __data, size_t __width,
                                                 size_t __height, size_t __pitch) {
  return cudaBindTexture2D(__offset, __reference, __data, cudaCreateChannelDesc<_T>(), __width,
                           __height, __pitch);
}

/// An array knows its own format.
__MEKC_FOR_TEXTURE cudaError_t cudaBindTextureToArray(__MEKC_TEXTURE, cudaArray_const_t __array,
                                                      const cudaChannelFormatDesc& = {}) {
  cudaResourceDesc __resource = {cudaResourceTypeArray};
  __resource.res.array.array = const_cast<cudaArray_t>(__array);
  return __mekc::__bind(__reference, _Mode, __resource, nullptr);
}

// The forms of the C interface.
__MEKC_FOR_TEXTURE cudaError_t
cudaUnbindTexture(const texture<_T, _Dimensions, _Mode>* __reference) {
  return cudaUnbindTexture(*__reference);
}
__MEKC_FOR_TEXTURE cudaError_t cudaBindTexture(size_t* __offset,
                                               const texture<_T, _Dimensions, _Mode>* __reference,
                                               const void* __data,
                                               const cudaChannelFormatDesc* __format,
                                               size_t __size = sizeof(_T) << 27) {
  return cudaBindTexture(__offset, *__reference, __data, *__format, __size);
}
__MEKC_FOR_TEXTURE cudaError_t cudaBindTexture2D(size_t* __offset,
                                                 const texture<_T, _Dimensions, _Mode>* __reference,
                                                 const void* __data,
                                                 const cudaChannelFormatDesc* __format,
                                                 size_t __width, size_t __height, size_t __pitch) {
  return cudaBindTexture2D(__offset, *__reference, __data, *__format, __width, __height, __pitch);
}
__MEKC_FOR_TEXTURE cudaError_t
cudaBindTextureToArray(const texture<_T, _Dimensions, _Mode>* __reference,
                       cudaArray_const_t __array, const cudaChannelFormatDesc*) {
  return cudaBindTextureToArray(*__reference, __array);
}

#define __MEKC_FETCH(name)                                                                         \
  template <class _T, int _Dimensions, cudaTextureReadMode _Mode, class... _Coordinates>           \
  __device__ inline typename __mekc::__texel<_T, _Mode>::type name(__MEKC_TEXTURE,                 \
                                                                   _Coordinates... __at) {         \
    return name<typename __mekc::__texel<_T, _Mode>::type>(                                        \
        *reinterpret_cast<const cudaTextureObject_t*>(&__reference), __at...);                     \
  }
__MEKC_FETCH(tex1Dfetch)
__MEKC_FETCH(tex1D)
__MEKC_FETCH(tex2D)
__MEKC_FETCH(tex3D)
__MEKC_FETCH(tex1DLayered)
__MEKC_FETCH(tex2DLayered)

#undef __MEKC_FETCH
#undef __MEKC_TEXTURE
#undef __MEKC_FOR_TEXTURE
