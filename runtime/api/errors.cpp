#include "runtime/api/api.h"

#include <set>
#include <utility>

namespace mekong::api {
namespace {

struct ErrorText {
  cudaError_t code;
  const char* text;
};

constexpr ErrorText names[] = {
#include "cuda_error_names.inc"
};

/// For the errors that this runtime gives. Any other is described by its name.
constexpr ErrorText descriptions[] = {
    {cudaSuccess, "no error"},
    {cudaErrorInvalidValue, "invalid argument"},
    {cudaErrorMemoryAllocation, "out of memory"},
    {cudaErrorInitializationError, "initialization error"},
    {cudaErrorInvalidConfiguration, "invalid configuration argument"},
    {cudaErrorInvalidPitchValue, "invalid pitch argument"},
    {cudaErrorInvalidSymbol, "invalid device symbol"},
    {cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"},
    {cudaErrorMissingConfiguration, "__global__ function call is not configured"},
    {cudaErrorInvalidDeviceFunction, "invalid device function"},
    {cudaErrorNoDevice, "no CUDA-capable device is detected"},
    {cudaErrorInvalidDevice, "invalid device ordinal"},
    {cudaErrorNoKernelImageForDevice, "no kernel image is available for execution on the device"},
    {cudaErrorInvalidResourceHandle, "invalid resource handle"},
    {cudaErrorNotReady, "device not ready"},
    {cudaErrorIllegalAddress, "an illegal memory access was encountered"},
    {cudaErrorLaunchOutOfResources, "too many resources requested for launch"},
    {cudaErrorAssert, "device-side assert triggered"},
    {cudaErrorIllegalInstruction, "an illegal instruction was encountered"},
    {cudaErrorLaunchFailure, "unspecified launch failure"},
    {cudaErrorInvalidChannelDescriptor, "invalid channel descriptor"},
    {cudaErrorInvalidFilterSetting, "linear filtering not supported for non-float type"},
    {cudaErrorInvalidNormSetting,
     "read as normalized float not supported for 32-bit non float type"},
    {cudaErrorUnsupportedLimit, "limit is not supported on this architecture"},
    {cudaErrorIllegalState, "the operation cannot be performed in the present state"},
    {cudaErrorHostMemoryAlreadyRegistered,
     "part or all of the requested memory range is already mapped"},
    {cudaErrorHostMemoryNotRegistered, "pointer does not correspond to a registered memory region"},
    {cudaErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing"},
    {cudaErrorStreamCaptureInvalidated, "operation failed due to a previous error during capture"},
    {cudaErrorStreamCaptureUnjoined, "capturing stream has unjoined work"},
    {cudaErrorStreamCaptureImplicit,
     "operation would make the legacy stream depend on a capturing blocking stream"},
    {cudaErrorNotPermitted, "operation not permitted"},
    {cudaErrorNotSupported, "operation not supported"},
    {cudaErrorUnknown, "unknown error"},
};

const char* look_up(std::span<const ErrorText> table, cudaError_t code, const char* otherwise) {
  for (const ErrorText& entry : table)
    if (entry.code == code) return entry.text;
  return otherwise;
}

/// A failing call in a loop must not flood the terminal.
void print_once(const std::string& cause) {
  static std::mutex mutex;
  static auto* const printed = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  if (printed->insert(cause).second) log_line(cause);
}

} // namespace

cudaError_t& last_error() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

cudaError_t record_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    if (*error.what()) print_once(error.what());
    last_error() = error.code();
  } catch (const std::bad_alloc&) {
    last_error() = cudaErrorMemoryAllocation;
  } catch (const std::exception& error) {
    print_once(text("internal error: {}", error.what()));
    last_error() = cudaErrorUnknown;
  }
  log(Topic::everything, "a call fails with {}", cudaGetErrorName(last_error()));
  return last_error();
}

} // namespace mekong::api

using namespace mekong::api;

cudaError_t cudaGetLastError() { return std::exchange(last_error(), cudaSuccess); }

cudaError_t cudaPeekAtLastError() { return last_error(); }

const char* cudaGetErrorName(cudaError_t error) {
  return look_up(names, error, "unrecognized error code");
}

const char* cudaGetErrorString(cudaError_t error) {
  return look_up(descriptions, error, cudaGetErrorName(error));
}
