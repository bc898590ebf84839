// cuSPARSE's handles, SpMV and SpMM. Its descriptions of matrices and vectors are the real
// library's, which makes and reads them without a GPU.
#include "runtime/libraries/cusparse/csr_product.h"
#include "runtime/libraries/handle_table.h"

using namespace mekong::libraries;

#define MEKONG_REAL_CUSPARSE(function, reach, ...)                                                 \
  call_real<function>(#function, "libcusparse.so", Reach::reach, CUSPARSE_STATUS_NOT_SUPPORTED,    \
                      __VA_ARGS__)

namespace {

struct SparseState {
  cudaStream_t stream = nullptr;
  cusparsePointerMode_t pointer_mode = CUSPARSE_POINTER_MODE_HOST;
};

HandleTable<cusparseHandle_t, SparseState>& handles() {
  static auto* const all = new HandleTable<cusparseHandle_t, SparseState>;
  return *all;
}

/// Runs `real` if there is such a library, and then lets `use` see the handle's state.
template <class Real, class Use>
cusparseStatus_t with_handle(cusparseHandle_t handle, Real real, Use use) {
  if (!has_real_library())
    return handles().with(handle, use) ? CUSPARSE_STATUS_SUCCESS : CUSPARSE_STATUS_INVALID_VALUE;
  const cusparseStatus_t status = real();
  if (status == CUSPARSE_STATUS_SUCCESS) handles().with(handle, use);
  return status;
}

/// A dense matrix after any transposition, or a vector as its one column.
struct DenseOperand {
  std::int64_t rows = 0, columns = 1;
  const void* values = nullptr;
  cudaDataType type{};
  SparseProduct::Dense layout;
  int batch = 1;
  bool is_vector = false;

  explicit DenseOperand(cusparseConstDnVecDescr_t vector) : is_vector(true) {
    cusparseConstDnVecGet(vector, &rows, &values, &type);
  }
  DenseOperand(cusparseConstDnMatDescr_t matrix, cusparseOperation_t operation) {
    std::int64_t pitch = 0, stride = 0;
    cusparseOrder_t order = CUSPARSE_ORDER_COL;
    cusparseConstDnMatGet(matrix, &rows, &columns, &pitch, &values, &type, &order);
    cusparseDnMatGetStridedBatch(matrix, &batch, &stride);
    layout = {pitch, order == CUSPARSE_ORDER_ROW, operation != CUSPARSE_OPERATION_NON_TRANSPOSE};
    if (layout.is_transposed) std::swap(rows, columns);
  }
};

/// Nothing if the real library should take the call.
std::optional<cusparseStatus_t> multiply(const SparseState& state, cusparseOperation_t operation,
                                         const void* alpha, cusparseConstSpMatDescr_t a,
                                         const DenseOperand& b, const void* beta,
                                         const DenseOperand& c, cudaDataType arithmetic,
                                         int algorithm) {
  cusparseFormat_t format = CUSPARSE_FORMAT_CSR;
  int batch = 1;
  cusparseSpMatGetFormat(a, &format);
  cusparseSpMatGetStridedBatch(a, &batch);
  if (format != CUSPARSE_FORMAT_CSR || std::max({batch, b.batch, c.batch}) > 1) return std::nullopt;
  std::int64_t rows = 0, columns = 0, entries = 0;
  const void *offsets = nullptr, *indices = nullptr, *values = nullptr;
  cusparseIndexType_t offset_type = CUSPARSE_INDEX_32I, index_type = offset_type;
  cusparseIndexBase_t base{};
  cudaDataType type{};
  cusparseConstCsrGet(a, &rows, &columns, &entries, &offsets, &indices, &values, &offset_type,
                      &index_type, &base, &type);
  if ((type != CUDA_R_32F && type != CUDA_R_64F) || b.type != type || c.type != type ||
      arithmetic != type || offset_type != index_type || index_type == CUSPARSE_INDEX_16U)
    return std::nullopt;

  const bool is_transposed = operation != CUSPARSE_OPERATION_NON_TRANSPOSE;
  if (c.rows != (is_transposed ? columns : rows) || b.rows != (is_transposed ? rows : columns) ||
      b.columns != c.columns || !alpha || !beta)
    return CUSPARSE_STATUS_INVALID_VALUE;
  if (c.rows == 0 || c.columns == 0) return CUSPARSE_STATUS_SUCCESS;
  // A vector is cut as cuBLAS's calls cut it, so that it can stay where it is.
  SparseProduct call{.rows = is_transposed ? Tiling(c.rows, c.rows)
                             : c.is_vector ? vector_tiling(c.rows)
                                           : Tiling(c.rows, 64, max_vector_tiles),
                     .columns = {c.columns, 32},
                     .a_rows = rows,
                     .a_columns = columns,
                     .entries = entries,
                     .base = base,
                     .dense_b = b.layout,
                     .dense_c = c.layout,
                     .is_transposed = is_transposed,
                     .is_vector = c.is_vector,
                     .algorithm = algorithm};
  const bool is_on_device = state.pointer_mode == CUSPARSE_POINTER_MODE_DEVICE;
  const void* const arrays[] = {offsets,
                                indices,
                                values,
                                b.values,
                                c.values,
                                is_on_device ? alpha : nullptr,
                                is_on_device ? beta : nullptr};
  std::ranges::transform(arrays, call.arrays,
                         [](const void* array) { return const_cast<void*>(array); });
  if (!is_on_device) {
    const std::size_t bytes = type == CUDA_R_32F ? sizeof(float) : sizeof(double);
    std::memcpy(&call.scalars[0], alpha, bytes);
    std::memcpy(&call.scalars[1], beta, bytes);
    call.ignores_old_result = (type == CUDA_R_32F ? *static_cast<const float*>(beta)
                                                  : *static_cast<const double*>(beta)) == 0;
  }
  const cudaError_t error = launch_product(call, type, index_type, state.stream);
  if (error == cudaErrorMemoryAllocation) return CUSPARSE_STATUS_ALLOC_FAILED;
  return error == cudaSuccess ? CUSPARSE_STATUS_SUCCESS : CUSPARSE_STATUS_EXECUTION_FAILED;
}

/// Runs `described` with the handle's state, or `real` if that has no answer or is left to
/// cuSPARSE.
template <class Described, class Real>
cusparseStatus_t run(cusparseHandle_t handle, bool has_operands, Described described, Real real) {
  const std::optional<SparseState> state = handles().find(handle);
  if (!has_operands || (!state && !has_real_library())) return CUSPARSE_STATUS_INVALID_VALUE;
  if (state && !is_left_to_library(state->stream))
    if (const std::optional<cusparseStatus_t> status = described(*state)) return *status;
  return real();
}

/// Parts have workspaces of their own, but the real library may come to take the call.
template <class Real>
cusparseStatus_t measure(cusparseHandle_t handle, std::size_t* bytes, Real real) {
  if (!bytes) return CUSPARSE_STATUS_INVALID_VALUE;
  *bytes = 0;
  return with_handle(handle, real, [](SparseState&) {});
}

/// It is optional, and serves only a call that runs in one piece.
template <class Real>
cusparseStatus_t preprocess(cusparseHandle_t handle, Real real) {
  return run(handle, true, [](const SparseState&) { return CUSPARSE_STATUS_SUCCESS; }, real);
}

} // namespace

cusparseStatus_t cusparseCreate(cusparseHandle_t* handle) {
  if (!handle) return CUSPARSE_STATUS_INVALID_VALUE;
  if (has_real_library()) {
    if (const cusparseStatus_t status = MEKONG_REAL_CUSPARSE(cusparseCreate, no_memory, handle))
      return status;
  } else if (cudaFree(nullptr) != cudaSuccess) {
    return CUSPARSE_STATUS_NOT_INITIALIZED;
  } else {
    *handle = reinterpret_cast<cusparseHandle_t>(handles().unused_number());
  }
  handles().set(*handle, {});
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseDestroy(cusparseHandle_t handle) {
  const bool is_known = handles().erase(handle);
  if (is_known) cudaDeviceSynchronize();
  if (!has_real_library())
    return is_known ? CUSPARSE_STATUS_SUCCESS : CUSPARSE_STATUS_INVALID_VALUE;
  forget(handle);
  return MEKONG_REAL_CUSPARSE(cusparseDestroy, no_memory, handle);
}

/// The real handle stays with the legacy stream, in which calls without a descriptor run.
cusparseStatus_t cusparseSetStream(cusparseHandle_t handle, cudaStream_t stream) {
  cudaStream_t real = InsideLibrary::is_so() ? stream : nullptr;
  return with_handle(
      handle, [&] { return MEKONG_REAL_CUSPARSE(cusparseSetStream, no_memory, handle, real); },
      [&](SparseState& state) {
        state.stream = stream;
        remember_stream(handle, stream);
      });
}

cusparseStatus_t cusparseGetStream(cusparseHandle_t handle, cudaStream_t* stream) {
  if (!stream) return CUSPARSE_STATUS_INVALID_VALUE;
  return with_handle(
      handle, [&] { return MEKONG_REAL_CUSPARSE(cusparseGetStream, no_memory, handle, stream); },
      [&](SparseState& state) { *stream = state.stream; });
}

cusparseStatus_t cusparseSetPointerMode(cusparseHandle_t handle, cusparsePointerMode_t mode) {
  if (mode != CUSPARSE_POINTER_MODE_HOST && mode != CUSPARSE_POINTER_MODE_DEVICE)
    return CUSPARSE_STATUS_INVALID_VALUE;
  return with_handle(
      handle, [&] { return MEKONG_REAL_CUSPARSE(cusparseSetPointerMode, no_memory, handle, mode); },
      [&](SparseState& state) { state.pointer_mode = mode; });
}

cusparseStatus_t cusparseGetPointerMode(cusparseHandle_t handle, cusparsePointerMode_t* mode) {
  if (!mode) return CUSPARSE_STATUS_INVALID_VALUE;
  return with_handle(
      handle, [&] { return MEKONG_REAL_CUSPARSE(cusparseGetPointerMode, no_memory, handle, mode); },
      [&](SparseState& state) { *mode = state.pointer_mode; });
}

#define MEKONG_SPMV_PARAMETERS                                                                     \
  cusparseHandle_t handle, cusparseOperation_t op_a, const void *alpha,                            \
      cusparseConstSpMatDescr_t a, cusparseConstDnVecDescr_t b, const void *beta,                  \
      cusparseDnVecDescr_t c, cudaDataType arithmetic, cusparseSpMVAlg_t algorithm
#define MEKONG_SPMM_PARAMETERS                                                                     \
  cusparseHandle_t handle, cusparseOperation_t op_a, cusparseOperation_t op_b, const void *alpha,  \
      cusparseConstSpMatDescr_t a, cusparseConstDnMatDescr_t b, const void *beta,                  \
      cusparseDnMatDescr_t c, cudaDataType arithmetic, cusparseSpMMAlg_t algorithm

// NOLINTBEGIN(bugprone-macro-parentheses): these are lists.
#define MEKONG_PRODUCT(function, parameters, dense_b, dense_c, ...)                                \
  cusparseStatus_t function(parameters, void* buffer) {                                            \
    return run(                                                                                    \
        handle, a && b && c,                                                                       \
        [&](const SparseState& state) {                                                            \
          return multiply(state, op_a, alpha, a, dense_b, beta, dense_c, arithmetic, algorithm);   \
        },                                                                                         \
        [&] {                                                                                      \
          return MEKONG_REAL_CUSPARSE(function, any_memory, __VA_ARGS__, alpha, a, b, beta, c,     \
                                      arithmetic, algorithm, buffer);                              \
        });                                                                                        \
  }                                                                                                \
  cusparseStatus_t function##_bufferSize(parameters, std::size_t* bytes) {                         \
    return measure(handle, bytes, [&] {                                                            \
      return MEKONG_REAL_CUSPARSE(function##_bufferSize, no_memory, __VA_ARGS__, alpha, a, b,      \
                                  beta, c, arithmetic, algorithm, bytes);                          \
    });                                                                                            \
  }                                                                                                \
  cusparseStatus_t function##_preprocess(parameters, void* buffer) {                               \
    return preprocess(handle, [&] {                                                                \
      return MEKONG_REAL_CUSPARSE(function##_preprocess, any_memory, __VA_ARGS__, alpha, a, b,     \
                                  beta, c, arithmetic, algorithm, buffer);                         \
    });                                                                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

MEKONG_PRODUCT(cusparseSpMV, MEKONG_SPMV_PARAMETERS, DenseOperand(b), DenseOperand(c), handle, op_a)
MEKONG_PRODUCT(cusparseSpMM, MEKONG_SPMM_PARAMETERS, DenseOperand(b, op_b),
               DenseOperand(c, CUSPARSE_OPERATION_NON_TRANSPOSE), handle, op_a, op_b)
