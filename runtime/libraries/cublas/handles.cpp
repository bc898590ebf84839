// The program's handles, and those that run the parts of its calls on GPUs. With a GPU, each of the
// program's handles is a real one too, for the calls that have no descriptor.
#include "runtime/libraries/cublas/blas.h"

#include <map>
#include <mutex>

namespace mekong::libraries {
namespace {

struct Handles {
  std::mutex mutex;
  std::map<cublasHandle_t, BlasState> of_program;
  std::map<cudaStream_t, cublasHandle_t> of_streams;
};

Handles& handles() {
  static auto* const all = new Handles;
  return *all;
}

/// Lets `use` see the state of one of the program's handles, and returns whether it is one.
template <class Use>
bool with_state(cublasHandle_t handle, Use use) {
  if (InsideLibrary::is_so()) return false;
  const std::lock_guard lock(handles().mutex);
  const auto found = handles().of_program.find(handle);
  if (found != handles().of_program.end()) use(found->second);
  return found != handles().of_program.end();
}

/// Runs `real` if there is such a library, and then `use` unless that has failed.
template <class Real, class Use>
cublasStatus_t change(cublasHandle_t handle, Real real, Use use) {
  if (is_unknown(handle)) return CUBLAS_STATUS_NOT_INITIALIZED;
  const cublasStatus_t status = has_real_library() ? real() : CUBLAS_STATUS_SUCCESS;
  if (status == CUBLAS_STATUS_SUCCESS) with_state(handle, use);
  return status;
}

template <class Value, class Real>
cublasStatus_t tell(cublasHandle_t handle, Value* answer, Value BlasState::* member, Real real) {
  if (is_unknown(handle)) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (!answer) return CUBLAS_STATUS_INVALID_VALUE;
  return with_state(handle, [&](BlasState& state) { *answer = state.*member; })
             ? CUBLAS_STATUS_SUCCESS
             : real();
}

} // namespace

std::optional<BlasState> state_if_described(cublasHandle_t handle) {
  std::optional<BlasState> found;
  with_state(handle, [&](const BlasState& state) { found = state; });
  return found && is_left_to_library(found->stream) ? std::nullopt : found;
}

bool is_unknown(cublasHandle_t handle) {
  return !handle || (!has_real_library() && !with_state(handle, [](const BlasState&) {}));
}

cublasStatus_t status_of(cudaError_t error) {
  if (error == cudaSuccess) return CUBLAS_STATUS_SUCCESS;
  if (error == cudaErrorNotSupported) return CUBLAS_STATUS_NOT_SUPPORTED;
  return error == cudaErrorMemoryAllocation ? CUBLAS_STATUS_ALLOC_FAILED
                                            : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t handle_for(cudaStream_t stream, cublasPointerMode_t pointer_mode,
                          cublasMath_t math_mode, cublasHandle_t& handle) {
  std::unique_lock lock(handles().mutex);
  cublasHandle_t& own = handles().of_streams[stream];
  lock.unlock();
  cublasStatus_t status = own ? CUBLAS_STATUS_SUCCESS : cublasCreate(&own);
  if (status == CUBLAS_STATUS_SUCCESS) status = cublasSetStream(own, stream);
  if (status == CUBLAS_STATUS_SUCCESS) status = cublasSetPointerMode(own, pointer_mode);
  if (status == CUBLAS_STATUS_SUCCESS) status = cublasSetMathMode(own, math_mode);
  handle = own;
  return status;
}

} // namespace mekong::libraries

using namespace mekong::libraries;

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  if (!handle) return CUBLAS_STATUS_INVALID_VALUE;
  if (has_real_library()) {
    const cublasStatus_t status = MEKONG_REAL_CUBLAS(cublasCreate_v2, no_memory, handle);
    if (status != CUBLAS_STATUS_SUCCESS || InsideLibrary::is_so()) return status;
  } else if (cudaFree(nullptr) != cudaSuccess) {
    return CUBLAS_STATUS_NOT_INITIALIZED;
  } else {
    static std::atomic<std::uintptr_t> last = 0;
    *handle = reinterpret_cast<cublasHandle_t>(++last);
  }
  const std::lock_guard lock(handles().mutex);
  handles().of_program[*handle] = {};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  if (is_unknown(handle)) return CUBLAS_STATUS_NOT_INITIALIZED;
  // As in cuBLAS, this waits for the device.
  if (with_state(handle, [](const BlasState&) {})) {
    cudaDeviceSynchronize();
    const std::lock_guard lock(handles().mutex);
    handles().of_program.erase(handle);
  }
  return has_real_library() ? MEKONG_REAL_CUBLAS(cublasDestroy_v2, no_memory, handle)
                            : CUBLAS_STATUS_SUCCESS;
}

/// The real handle stays with the legacy stream, in which calls without a descriptor run.
cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  cudaStream_t real = InsideLibrary::is_so() ? stream : nullptr;
  return change(
      handle, [&] { return MEKONG_REAL_CUBLAS(cublasSetStream_v2, no_memory, handle, real); },
      [&](BlasState& state) { state.stream = stream; });
}

cublasStatus_t cublasSetPointerMode_v2(cublasHandle_t handle, cublasPointerMode_t mode) {
  if (mode != CUBLAS_POINTER_MODE_HOST && mode != CUBLAS_POINTER_MODE_DEVICE)
    return CUBLAS_STATUS_INVALID_VALUE;
  return change(
      handle, [&] { return MEKONG_REAL_CUBLAS(cublasSetPointerMode_v2, no_memory, handle, mode); },
      [&](BlasState& state) { state.pointer_mode = mode; });
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return change(
      handle, [&] { return MEKONG_REAL_CUBLAS(cublasSetMathMode, no_memory, handle, mode); },
      [&](BlasState& state) { state.math_mode = mode; });
}

/// The parts of a call use the workspaces of their own handles.
cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* memory, std::size_t bytes) {
  return change(
      handle,
      [&] { return MEKONG_REAL_CUBLAS(cublasSetWorkspace_v2, no_memory, handle, memory, bytes); },
      [](BlasState&) {});
}

cublasStatus_t cublasGetStream_v2(cublasHandle_t handle, cudaStream_t* stream) {
  return tell(handle, stream, &BlasState::stream,
              [&] { return MEKONG_REAL_CUBLAS(cublasGetStream_v2, no_memory, handle, stream); });
}

cublasStatus_t cublasGetPointerMode_v2(cublasHandle_t handle, cublasPointerMode_t* mode) {
  return tell(handle, mode, &BlasState::pointer_mode,
              [&] { return MEKONG_REAL_CUBLAS(cublasGetPointerMode_v2, no_memory, handle, mode); });
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t* mode) {
  return tell(handle, mode, &BlasState::math_mode,
              [&] { return MEKONG_REAL_CUBLAS(cublasGetMathMode, no_memory, handle, mode); });
}
