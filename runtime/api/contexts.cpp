// Where the runtime meets the driver API: the look-up of its calls, and the calls with which
// programs such as Kokkos find the device of a stream. The driver may not know the runtime's
// streams, and CPU devices have no driver at all.
#include "runtime/api/api.h"

#include <cuda.h>
#include <dlfcn.h>

using namespace mekong;
using namespace mekong::api;

namespace {

/// Stands for the context of devices that have none.
CUcontext nominal_context() {
  static char identity;
  return reinterpret_cast<CUcontext>(&identity);
}

/// Null if the driver is not loaded, or has nothing to do with the program's device.
template <class Call>
Call* driver_call(const char* symbol) {
  if (Engine* running = running_engine(); running && running->traits().attributes.empty())
    return nullptr;
  void* const library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!library) return nullptr;
  void* const call = dlsym(library, symbol);
  dlclose(library);
  return reinterpret_cast<Call*>(call);
}

bool is_own(CUstream stream) try {
  Engine* const running = running_engine();
  if (running) running->with_streams([&](Streams& all) { all.stream(stream); });
  return running;
} catch (const Error&) {
  return false;
}

cudaError_t look_up(const char* name, void** call, unsigned version, unsigned long long flags,
                    cudaDriverEntryPointQueryResult* status) {
  return guarded([&] {
    require_device(0);
    require(name);
    auto* const find = driver_call<decltype(cuGetProcAddress)>("cuGetProcAddress_v2");
    if (!find) throw Error(cudaErrorNotSupported, text("{} needs a GPU as the first device", name));
    // The two APIs number their flags, results and errors alike.
    CUdriverProcAddressQueryResult found = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    const CUresult result = find(name, &out(call), version, flags, &found);
    if (status) *status = static_cast<cudaDriverEntryPointQueryResult>(found);
    require(result == CUDA_SUCCESS, static_cast<cudaError_t>(result));
  });
}

} // namespace

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** call, unsigned version,
                                             unsigned long long flags,
                                             cudaDriverEntryPointQueryResult* status) {
  return look_up(name, call, version, flags, status);
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** call, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* status) {
  return look_up(name, call, CUDART_VERSION, flags, status);
}

extern "C" cudaError_t
cudaGetDriverEntryPointByVersion_ptsz(const char* name, void** call, unsigned version,
                                      unsigned long long flags,
                                      cudaDriverEntryPointQueryResult* status) {
  return look_up(name, call, version, flags ? flags : cudaEnablePerThreadDefaultStream, status);
}

extern "C" cudaError_t cudaGetDriverEntryPoint_ptsz(const char* name, void** call,
                                                    unsigned long long flags,
                                                    cudaDriverEntryPointQueryResult* status) {
  return cudaGetDriverEntryPointByVersion_ptsz(name, call, CUDART_VERSION, flags, status);
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  // The runtime's streams belong to the same context as the legacy stream.
  if (auto* const call = driver_call<decltype(cuStreamGetCtx)>("cuStreamGetCtx"))
    return call(is_own(stream) ? CU_STREAM_LEGACY : stream, context);
  if (!context) return CUDA_ERROR_INVALID_VALUE;
  if (stream && !is_own(stream)) return CUDA_ERROR_INVALID_HANDLE;
  *context = nominal_context();
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  if (auto* const call = driver_call<decltype(cuCtxPushCurrent)>("cuCtxPushCurrent_v2"))
    return call(context);
  return context == nominal_context() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  if (auto* const call = driver_call<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent_v2"))
    return call(context);
  if (context) *context = nominal_context();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  if (auto* const call = driver_call<decltype(cuCtxGetDevice)>("cuCtxGetDevice"))
    return call(device);
  if (!device) return CUDA_ERROR_INVALID_VALUE;
  *device = 0;
  return CUDA_SUCCESS;
}
