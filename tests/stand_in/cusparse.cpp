// cuSPARSE's products with CSR, as plain loops. Its descriptions are the real library's. See
// library.h.
#include "matrix.h"

#include <cusparse.h>

#include <map>

struct cusparseContext : stand_in::Binding {
  cusparsePointerMode_t pointer_mode = CUSPARSE_POINTER_MODE_HOST;
};

namespace {

using namespace stand_in;
using numbers::Pointer;

constexpr cusparseStatus_t success = CUSPARSE_STATUS_SUCCESS;
const void* const real_library = load_real_library();

struct Dense {
  std::int64_t rows = 0, columns = 1, pitch = 1;
  const void* values = nullptr;
  cudaDataType type{};
  bool lies_across = true;

  explicit Dense(cusparseConstDnVecDescr_t vector) {
    cusparseConstDnVecGet(vector, &rows, &values, &type);
  }
  Dense(cusparseConstDnMatDescr_t matrix, bool transposes) {
    cusparseOrder_t order = CUSPARSE_ORDER_COL;
    cusparseConstDnMatGet(matrix, &rows, &columns, &pitch, &values, &type, &order);
    lies_across = transposes != (order == CUSPARSE_ORDER_ROW);
    if (transposes) std::swap(rows, columns);
  }
};

cusparseStatus_t multiply(cusparseHandle_t handle, bool transposes, const void* alpha,
                          cusparseConstSpMatDescr_t a, const Dense& b, const void* beta,
                          const Dense& c) {
  std::int64_t rows = 0, columns = 0, entries = 0;
  const void* arrays[3];
  cusparseIndexType_t width = CUSPARSE_INDEX_32I;
  cusparseIndexBase_t base{};
  cudaDataType type{};
  cusparseConstCsrGet(a, &rows, &columns, &entries, &arrays[0], &arrays[1], &arrays[2], &width,
                      &width, &base, &type);
  if (c.rows != (transposes ? columns : rows) || b.rows != (transposes ? rows : columns) ||
      b.columns != c.columns)
    return CUSPARSE_STATUS_INVALID_VALUE;
  const cudaDataType index_type = width == CUSPARSE_INDEX_32I ? CUDA_R_32I : CUDA_R_64I;
  Vector offsets(*handle, {arrays[0], index_type}, rows + 1),
      indices(*handle, {arrays[1], index_type}, entries),
      values(*handle, {arrays[2], type}, entries);
  const auto index = [&](Number stored) { return static_cast<long>(stored.real()) - base; };
  // The real library counts on these.
  if (index(offsets[0]) != 0 || index(offsets[rows]) != entries)
    return CUSPARSE_STATUS_INVALID_VALUE;

  const Number first = scalar(*handle, {alpha, type}, handle->pointer_mode),
               second = scalar(*handle, {beta, type}, handle->pointer_mode);
  Matrix result(*handle, {c.values, type}, c.rows, c.columns, c.pitch, c.lies_across);
  for (long i = 0; i < c.rows; ++i)
    for (long j = 0; j < c.columns; ++j) result(i, j) = times(second, result(i, j));
  // Only the rows of B that are used need be on the device. They are fetched in runs.
  std::vector<bool> is_used(b.rows + 1, transposes);
  for (long at = 0; !transposes && at < entries; ++at) is_used[index(indices[at])] = true;
  is_used.back() = false;
  std::map<long, Matrix, std::greater<>> runs;
  for (long start = 0, end = 0; start < b.rows; start = end + 1) {
    for (end = start; is_used[end];) ++end;
    if (end > start)
      runs.try_emplace(start, *handle,
                       Pointer(b.values, type) + start * (b.lies_across ? b.pitch : 1LL),
                       end - start, b.columns, b.pitch, b.lies_across);
  }
  for (long i = 0; i < rows; ++i)
    for (long at = index(offsets[i]); at < index(offsets[i + 1]); ++at) {
      const long from = transposes ? i : index(indices[at]),
                 to = transposes ? index(indices[at]) : i;
      auto& [start, run] = *runs.lower_bound(from);
      for (long j = 0; j < c.columns; ++j)
        result(to, j) += first * values[at] * run(from - start, j);
    }
  return result.store(), success;
}

} // namespace

cusparseStatus_t cusparseCreate(cusparseHandle_t* handle) {
  return *handle = new cusparseContext, success;
}
cusparseStatus_t cusparseDestroy(cusparseHandle_t handle) { return delete handle, success; }
cusparseStatus_t cusparseSetStream(cusparseHandle_t handle, cudaStream_t stream) {
  return handle->stream = stream, success;
}
cusparseStatus_t cusparseSetPointerMode(cusparseHandle_t handle, cusparsePointerMode_t mode) {
  return handle->pointer_mode = mode, success;
}

cusparseStatus_t cusparseSpMV_bufferSize(cusparseHandle_t, cusparseOperation_t, const void*,
                                         cusparseConstSpMatDescr_t, cusparseConstDnVecDescr_t,
                                         const void*, cusparseDnVecDescr_t, cudaDataType,
                                         cusparseSpMVAlg_t, size_t* bytes) {
  return *bytes = 8, success;
}
cusparseStatus_t cusparseSpMM_bufferSize(cusparseHandle_t, cusparseOperation_t, cusparseOperation_t,
                                         const void*, cusparseConstSpMatDescr_t,
                                         cusparseConstDnMatDescr_t, const void*,
                                         cusparseDnMatDescr_t, cudaDataType, cusparseSpMMAlg_t,
                                         size_t* bytes) {
  return *bytes = 8, success;
}

cusparseStatus_t cusparseSpMV(cusparseHandle_t handle, cusparseOperation_t op_a, const void* alpha,
                              cusparseConstSpMatDescr_t a, cusparseConstDnVecDescr_t x,
                              const void* beta, cusparseDnVecDescr_t y, cudaDataType,
                              cusparseSpMVAlg_t, void*) {
  return multiply(handle, op_a, alpha, a, Dense(x), beta, Dense(y));
}
cusparseStatus_t cusparseSpMM(cusparseHandle_t handle, cusparseOperation_t op_a,
                              cusparseOperation_t op_b, const void* alpha,
                              cusparseConstSpMatDescr_t a, cusparseConstDnMatDescr_t b,
                              const void* beta, cusparseDnMatDescr_t c, cudaDataType,
                              cusparseSpMMAlg_t, void*) {
  return multiply(handle, op_a, alpha, a, {b, op_b != CUSPARSE_OPERATION_NON_TRANSPOSE}, beta,
                  {c, false});
}
