/* Calls that CUDA 13 removed or changed, in terms of those that remain. For C and C++. */
#if !defined(__MEKC_REMOVED_CALLS_H) && CUDART_VERSION >= 13000
#define __MEKC_REMOVED_CALLS_H

#define __MEKC_CALL static __inline__ __attribute__((unused)) cudaError_t

/* A build may already have renamed these with -D. */
#ifndef cudaThreadSynchronize
__MEKC_CALL cudaThreadSynchronize(void) { return cudaDeviceSynchronize(); }
#endif
#ifndef cudaThreadExit
__MEKC_CALL cudaThreadExit(void) { return cudaDeviceReset(); }
#endif
#ifndef cudaThreadSetLimit
__MEKC_CALL cudaThreadSetLimit(enum cudaLimit __limit, size_t __value) {
  return cudaDeviceSetLimit(__limit, __value);
}
#endif
#ifndef cudaThreadGetLimit
__MEKC_CALL cudaThreadGetLimit(size_t* __value, enum cudaLimit __limit) {
  return cudaDeviceGetLimit(__value, __limit);
}
#endif
#ifndef cudaThreadSetCacheConfig
__MEKC_CALL cudaThreadSetCacheConfig(enum cudaFuncCache __config) {
  return cudaDeviceSetCacheConfig(__config);
}
#endif
#ifndef cudaThreadGetCacheConfig
__MEKC_CALL cudaThreadGetCacheConfig(enum cudaFuncCache* __config) {
  return cudaDeviceGetCacheConfig(__config);
}
#endif

#ifdef __MEKC_REMOVED_PROPERTIES
__MEKC_CALL __mekc_get_properties(struct cudaDeviceProp* __p, int __device) {
  cudaError_t __error = cudaGetDeviceProperties(__p, __device);
#define __MEKC_FILL(field, attribute)                                                              \
  if (__error == cudaSuccess) __error = cudaDeviceGetAttribute(&__p->field, attribute, __device)
  __MEKC_FILL(clockRate, cudaDevAttrClockRate);
  __MEKC_FILL(memoryClockRate, cudaDevAttrMemoryClockRate);
  __MEKC_FILL(deviceOverlap, cudaDevAttrGpuOverlap);
  __MEKC_FILL(kernelExecTimeoutEnabled, cudaDevAttrKernelExecTimeout);
  __MEKC_FILL(computeMode, cudaDevAttrComputeMode);
  __MEKC_FILL(maxTexture1DLinear, cudaDevAttrMaxTexture1DLinearWidth);
  __MEKC_FILL(singleToDoublePrecisionPerfRatio, cudaDevAttrSingleToDoublePrecisionPerfRatio);
#undef __MEKC_FILL
  if (__error == cudaSuccess) __p->cooperativeMultiDeviceLaunch = 0;
  return __error;
}
#define cudaGetDeviceProperties __mekc_get_properties
#endif

static __inline__ __attribute__((unused)) struct cudaMemLocation __mekc_location(int __device) {
  struct cudaMemLocation __location;
  __location.type =
      __device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
  __location.id = __device == cudaCpuDeviceId ? 0 : __device;
  return __location;
}

#ifdef __cplusplus
extern "C++" {
__MEKC_CALL cudaMemPrefetchAsync(const void* __data, size_t __size, int __device,
                                 cudaStream_t __stream = 0) {
  return cudaMemPrefetchAsync(__data, __size, __mekc_location(__device), 0, __stream);
}
__MEKC_CALL cudaMemAdvise(const void* __data, size_t __size, cudaMemoryAdvise __advice,
                          int __device) {
  return cudaMemAdvise(__data, __size, __advice, __mekc_location(__device));
}

__MEKC_CALL cudaGraphAddDependencies(cudaGraph_t __graph, const cudaGraphNode_t* __from,
                                     const cudaGraphNode_t* __to, size_t __count) {
  return cudaGraphAddDependencies(__graph, __from, __to, 0, __count);
}
__MEKC_CALL cudaGraphRemoveDependencies(cudaGraph_t __graph, const cudaGraphNode_t* __from,
                                        const cudaGraphNode_t* __to, size_t __count) {
  return cudaGraphRemoveDependencies(__graph, __from, __to, 0, __count);
}
__MEKC_CALL cudaGraphAddNode(cudaGraphNode_t* __node, cudaGraph_t __graph,
                             const cudaGraphNode_t* __after, size_t __count,
                             cudaGraphNodeParams* __parameters) {
  return cudaGraphAddNode(__node, __graph, __after, 0, __count, __parameters);
}
}
#endif

#undef __MEKC_CALL
#endif
