// NVIDIA's driver API, loaded at run time so that programs also start where there is no driver.
#pragma once

#include "runtime/support/error.h"
#include "runtime/support/log.h"

#include <cudaTypedefs.h>

// Every call in use, with the version of CUDA whose signature and behaviour it is pinned to.
#define MEKONG_DRIVER_CALLS(CALL)                                                                  \
  CALL(cuGetErrorString, 6000)                                                                     \
  CALL(cuDeviceGet, 2000)                                                                          \
  CALL(cuDeviceGetCount, 2000)                                                                     \
  CALL(cuDeviceGetName, 2000)                                                                      \
  CALL(cuDeviceGetUuid, 11040)                                                                     \
  CALL(cuDeviceGetAttribute, 2000)                                                                 \
  CALL(cuDeviceCanAccessPeer, 4000)                                                                \
  CALL(cuDeviceGetP2PAttribute, 8000)                                                              \
  CALL(cuDevicePrimaryCtxRetain, 7000)                                                             \
  CALL(cuDevicePrimaryCtxRelease, 11000)                                                           \
  CALL(cuCtxGetCurrent, 4000)                                                                      \
  CALL(cuCtxSetCurrent, 4000)                                                                      \
  CALL(cuCtxSynchronize, 2000)                                                                     \
  CALL(cuCtxEnablePeerAccess, 4000)                                                                \
  CALL(cuCtxSetLimit, 3010)                                                                        \
  CALL(cuModuleLoadData, 2000)                                                                     \
  CALL(cuModuleUnload, 2000)                                                                       \
  CALL(cuModuleGetFunction, 2000)                                                                  \
  CALL(cuModuleGetGlobal, 3020)                                                                    \
  CALL(cuFuncGetAttribute, 2020)                                                                   \
  CALL(cuFuncSetAttribute, 9000)                                                                   \
  CALL(cuFuncGetParamInfo, 12040)                                                                  \
  CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050)                                          \
  CALL(cuLaunchKernel, 4000)                                                                       \
  CALL(cuLaunchCooperativeKernel, 9000)                                                            \
  CALL(cuStreamCreate, 2000)                                                                       \
  CALL(cuStreamCreateWithPriority, 5050)                                                           \
  CALL(cuStreamDestroy, 4000)                                                                      \
  CALL(cuStreamQuery, 2000)                                                                        \
  CALL(cuStreamWaitEvent, 3020)                                                                    \
  CALL(cuStreamWaitValue32, 11070)                                                                 \
  CALL(cuStreamBeginCapture, 10010)                                                                \
  CALL(cuStreamEndCapture, 10000)                                                                  \
  CALL(cuStreamGetCaptureInfo, 12030)                                                              \
  CALL(cuStreamUpdateCaptureDependencies, 12030)                                                   \
  CALL(cuGraphInstantiateWithFlags, 11040)                                                         \
  CALL(cuGraphLaunch, 10000)                                                                       \
  CALL(cuGraphExecDestroy, 10000)                                                                  \
  CALL(cuGraphDestroy, 10000)                                                                      \
  CALL(cuEventCreate, 2000)                                                                        \
  CALL(cuEventDestroy, 4000)                                                                       \
  CALL(cuEventRecord, 2000)                                                                        \
  CALL(cuEventQuery, 2000)                                                                         \
  CALL(cuEventElapsedTime, 2000)                                                                   \
  CALL(cuEventSynchronize, 2000)                                                                   \
  CALL(cuMemGetInfo, 3020)                                                                         \
  CALL(cuMemAlloc, 3020)                                                                           \
  CALL(cuMemFree, 3020)                                                                            \
  CALL(cuMemAllocManaged, 6000)                                                                    \
  CALL(cuMemPrefetchAsync, 12020)                                                                  \
  CALL(cuMemAdvise, 12020)                                                                         \
  CALL(cuMemHostAlloc, 2020)                                                                       \
  CALL(cuMemFreeHost, 2000)                                                                        \
  CALL(cuMemHostRegister, 6050)                                                                    \
  CALL(cuMemHostUnregister, 4000)                                                                  \
  CALL(cuMemGetAllocationGranularity, 10020)                                                       \
  CALL(cuMemAddressReserve, 10020)                                                                 \
  CALL(cuMemAddressFree, 10020)                                                                    \
  CALL(cuMemCreate, 10020)                                                                         \
  CALL(cuMemRelease, 10020)                                                                        \
  CALL(cuMemMap, 10020)                                                                            \
  CALL(cuMemUnmap, 10020)                                                                          \
  CALL(cuMemSetAccess, 10020)                                                                      \
  CALL(cuMemcpyHtoDAsync, 3020)                                                                    \
  CALL(cuMemcpyDtoHAsync, 3020)                                                                    \
  CALL(cuMemcpyDtoDAsync, 3020)                                                                    \
  CALL(cuMemcpyPeerAsync, 4000)                                                                    \
  CALL(cuMemcpy3DAsync, 3020)                                                                      \
  CALL(cuMemcpy3DPeerAsync, 4000)                                                                  \
  CALL(cuMemsetD8Async, 3020)                                                                      \
  CALL(cuMemsetD2D8Async, 3020)                                                                    \
  CALL(cuArray3DCreate, 3020)                                                                      \
  CALL(cuArrayDestroy, 2000)                                                                       \
  CALL(cuSurfObjectCreate, 5000)                                                                   \
  CALL(cuSurfObjectDestroy, 5000)                                                                  \
  CALL(cuTexObjectCreate, 5000)                                                                    \
  CALL(cuTexObjectDestroy, 5000)                                                                   \
  CALL(cuStreamSynchronize, 2000)

namespace mekong::gpu {

/// Throws the runtime's code for `result` unless it is success. The cause names `call`.
void check(CUresult result, const char* call);
/// The driver's words for it.
std::string describe(CUresult result);
/// Whether this error leaves a GPU unusable until the process ends.
bool is_sticky(cudaError_t code);

template <class Pointer>
struct Call;

template <class... Parameters>
struct Call<CUresult (*)(Parameters...)> {
  const char* name;
  CUresult (*attempt)(Parameters...) = nullptr;
  /// Throws any failure.
  void operator()(Parameters... arguments) const { check(attempt(arguments...), name); }
};

struct Driver {
  void* library = nullptr; ///< From `dlopen`.
  std::string release;     ///< Of CUDA, such as "13.0".
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `name`.
#define MEKONG_MEMBER(name, version) Call<PFN_##name##_v##version> name{#name};
  MEKONG_DRIVER_CALLS(MEKONG_MEMBER)
#undef MEKONG_MEMBER
};

/// This machine has no driver or shows no GPU, as opposed to having a GPU that cannot be used.
class NoGpu : public Error {
public:
  using Error::Error;
};

/// Loads and initialises it on first use. Throws `NoGpu`, or an `Error` with the cause.
const Driver& driver();

/// For destructors: a driver that has failed or shut down has already freed everything.
template <class Action>
void ignoring_errors(Action action) noexcept {
  try {
    action();
  } catch (const Error& error) {
    log(Topic::everything, "while cleaning up: {}", error.what());
  }
}

} // namespace mekong::gpu
