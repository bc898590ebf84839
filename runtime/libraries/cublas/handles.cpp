// The program's handles, and those that run the parts of its calls on GPUs. With a GPU, each of the
// program's handles is a real one too, for the calls that have no descriptor.
#include "runtime/libraries/cublas/blas.h"
#include "runtime/libraries/handle_table.h"

namespace mekong::libraries {
namespace {

HandleTable<cublasHandle_t, BlasState>& handles() {
  static auto* const all = new HandleTable<cublasHandle_t, BlasState>;
  return *all;
}

/// Runs `real` if there is such a library, and then `use` unless that has failed.
template <class Real, class Use>
cublasStatus_t change(cublasHandle_t handle, Real real, Use use) {
  if (is_unknown(handle)) return CUBLAS_STATUS_NOT_INITIALIZED;
  const cublasStatus_t status = has_real_library() ? real() : CUBLAS_STATUS_SUCCESS;
  if (status == CUBLAS_STATUS_SUCCESS) handles().with(handle, use);
  return status;
}

template <class Value, class Real>
cublasStatus_t tell(cublasHandle_t handle, Value* answer, Value BlasState::* member, Real real) {
  if (is_unknown(handle)) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (!answer) return CUBLAS_STATUS_INVALID_VALUE;
  return handles().with(handle, [&](BlasState& state) { *answer = state.*member; })
             ? CUBLAS_STATUS_SUCCESS
             : real();
}

} // namespace

std::optional<BlasState> state_if_described(cublasHandle_t handle) {
  const std::optional<BlasState> found = handles().find(handle);
  return found && is_left_to_library(found->stream) ? std::nullopt : found;
}

bool is_unknown(cublasHandle_t handle) {
  return !handle || (!has_real_library() && !handles().find(handle));
}

cublasStatus_t status_of(cudaError_t error) {
  if (error == cudaSuccess) return CUBLAS_STATUS_SUCCESS;
  if (error == cudaErrorNotSupported) return CUBLAS_STATUS_NOT_SUPPORTED;
  return error == cudaErrorMemoryAllocation ? CUBLAS_STATUS_ALLOC_FAILED
                                            : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t handle_for(cudaStream_t stream, cublasPointerMode_t pointer_mode,
                          cublasMath_t math_mode, cublasHandle_t& handle) {
  auto& own = own_of<cublasHandle_t>(stream);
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
    *handle = reinterpret_cast<cublasHandle_t>(handles().unused_number());
  }
  handles().set(*handle, {*handle});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  if (is_unknown(handle)) return CUBLAS_STATUS_NOT_INITIALIZED;
  // As in cuBLAS, this waits for the device.
  if (handles().erase(handle)) cudaDeviceSynchronize();
  forget(handle);
  return has_real_library() ? MEKONG_REAL_CUBLAS(cublasDestroy_v2, no_memory, handle)
                            : CUBLAS_STATUS_SUCCESS;
}

/// The real handle stays with the legacy stream, in which calls without a descriptor run.
cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  cudaStream_t real = InsideLibrary::is_so() ? stream : nullptr;
  return change(
      handle, [&] { return MEKONG_REAL_CUBLAS(cublasSetStream_v2, no_memory, handle, real); },
      [&](BlasState& state) {
        state.stream = stream;
        remember_stream(handle, stream);
      });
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

/// Allowing atomics obliges nobody to use them, so the parts of a call do not.
cublasStatus_t cublasSetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t mode) {
  return change(
      handle, [&] { return MEKONG_REAL_CUBLAS(cublasSetAtomicsMode, no_memory, handle, mode); },
      [](BlasState&) {});
}

/// The parts of a call use the workspaces of their own handles.
cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* memory, std::size_t bytes) {
  return change(
      handle,
      [&] { return MEKONG_REAL_CUBLAS(cublasSetWorkspace_v2, no_memory, handle, memory, bytes); },
      [&](BlasState&) { remember_pointer(handle, "cublasSetWorkspace", memory); });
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
