/* Gives cudaDeviceProp back the fields that CUDA 13 removed. They take part of its reserved space,
 * so its size and all other offsets stay as they are. The macro stands for the last real field; it
 * closes the structure, and leaves the toolkit's own reserved array to another one.
 * nvcc's host pass reads the toolkit's header directly, so under nvcc nothing changes. */
#if !defined(__DRIVER_TYPES_H__) &&                                                                \
    __has_include(<cccl/cuda/version>) && (defined(__MEKC__) || !defined(__NVCC__))
#define __MEKC_REMOVED_PROPERTIES
#define hostNumaMultinodeIpcSupported                                                              \
  hostNumaMultinodeIpcSupported;                                                                   \
  int clockRate, memoryClockRate, deviceOverlap, kernelExecTimeoutEnabled, computeMode;            \
  int maxTexture1DLinear, singleToDoublePrecisionPerfRatio, cooperativeMultiDeviceLaunch;          \
  int reserved[48];                                                                                \
  }                                                                                                \
  ;                                                                                                \
  struct __mekc_unused_properties {                                                                \
    int unused
#include_next <driver_types.h>
#undef hostNumaMultinodeIpcSupported
#else
#include_next <driver_types.h>
#endif
