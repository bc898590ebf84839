// cuBLASLt's matmul as plain loops. Its descriptions are the real library's. See library.h.
#include "matrix.h"

#include <cublasLt.h>

struct cublasLtContext : stand_in::Binding {};

namespace {

using namespace stand_in;
using numbers::Pointer;

const void* const real_library = load_real_library();

template <class Value = long>
Value get(cublasLtMatmulDesc_t of, cublasLtMatmulDescAttributes_t attribute) {
  Value value{};
  cublasLtMatmulDescGetAttribute(of, attribute, static_cast<void*>(&value), sizeof(Value), nullptr);
  return value;
}

template <class Value = long>
Value get(cublasLtMatrixLayout_t of, cublasLtMatrixLayoutAttribute_t attribute) {
  Value value{};
  cublasLtMatrixLayoutGetAttribute(of, attribute, &value, sizeof value, nullptr);
  return value;
}

} // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return *handle = new cublasLtContext, CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return delete handle, CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t, int,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* found) {
  return results[0] = {}, *found = 1, CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t*, void*,
                              size_t, cudaStream_t stream) {
  const Binding binding{handle->context, stream};
  const int op_a = get<int>(operation, CUBLASLT_MATMUL_DESC_TRANSA),
            op_b = get<int>(operation, CUBLASLT_MATMUL_DESC_TRANSB);
  const long m = get(d_layout, CUBLASLT_MATRIX_LAYOUT_ROWS),
             n = get(d_layout, CUBLASLT_MATRIX_LAYOUT_COLS);
  const long k = get(a_layout, op_a ? CUBLASLT_MATRIX_LAYOUT_ROWS : CUBLASLT_MATRIX_LAYOUT_COLS);
  if (get(a_layout, op_a ? CUBLASLT_MATRIX_LAYOUT_COLS : CUBLASLT_MATRIX_LAYOUT_ROWS) != m ||
      get(b_layout, op_b ? CUBLASLT_MATRIX_LAYOUT_ROWS : CUBLASLT_MATRIX_LAYOUT_COLS) != n)
    return CUBLAS_STATUS_INVALID_VALUE;
  if (get(b_layout, op_b ? CUBLASLT_MATRIX_LAYOUT_COLS : CUBLASLT_MATRIX_LAYOUT_ROWS) != k)
    return CUBLAS_STATUS_INVALID_VALUE;
  const auto factor = [&](const void* given) {
    return scalar(binding, {given, get<cudaDataType>(operation, CUBLASLT_MATMUL_DESC_SCALE_TYPE)},
                  get<int>(operation, CUBLASLT_MATMUL_DESC_POINTER_MODE));
  };
  const Number first = factor(alpha), second = factor(beta);
  const auto epilogue = get<unsigned>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE);
  const auto has = [&](unsigned flags) { return (epilogue & flags) == flags; };
  const bool sums = has(CUBLASLT_EPILOGUE_DGELU_BGRAD) || has(CUBLASLT_EPILOGUE_BGRADA) ||
                    has(CUBLASLT_EPILOGUE_BGRADB);

  for (long long which = 0; which < get<int>(d_layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
       ++which) {
    const auto matrix = [&](const void* first_one, cublasLtMatrixLayout_t layout, long rows,
                            long columns, int transposes, bool is_read) {
      return Matrix(binding,
                    Pointer(first_one, get<cudaDataType>(layout, CUBLASLT_MATRIX_LAYOUT_TYPE)) +
                        which * get(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET),
                    rows, columns, get(layout, CUBLASLT_MATRIX_LAYOUT_LD),
                    transposes ^ get<int>(layout, CUBLASLT_MATRIX_LAYOUT_ORDER), is_read);
    };
    const auto extra = [&](cublasLtMatmulDescAttributes_t pointer,
                           cublasLtMatmulDescAttributes_t stride) {
      return Pointer(get<void*>(operation, pointer),
                     get<cudaDataType>(d_layout, CUBLASLT_MATRIX_LAYOUT_TYPE)) +
             which * get(operation, stride);
    };
    Matrix left = matrix(a, a_layout, m, k, op_a, true),
           right = matrix(b, b_layout, k, n, op_b, true),
           old = matrix(c, c_layout, m, n, 0, second != 0.0),
           result = matrix(d, d_layout, m, n, 0, false);
    Vector bias(binding,
                extra(CUBLASLT_MATMUL_DESC_BIAS_POINTER, CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE),
                has(CUBLASLT_EPILOGUE_BGRADB) ? n : m, 1, has(CUBLASLT_EPILOGUE_BIAS));
    Matrix auxiliary(binding,
                     extra(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER,
                           CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE),
                     m, n, get(operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD), Matrix::plain,
                     has(CUBLASLT_EPILOGUE_DGELU));
    for (long j = 0; j < n; ++j)
      for (long i = 0; i < m; ++i) {
        Number total = 0;
        for (long l = 0; l < k; ++l) {
          total += left(i, l) * right(l, j);
          if (has(CUBLASLT_EPILOGUE_BGRADA) && j == 0) bias[i] += left(i, l);
          if (has(CUBLASLT_EPILOGUE_BGRADB) && i == 0) bias[j] += right(l, j);
        }
        double value =
            (first * total + second * old(i, j) + (has(CUBLASLT_EPILOGUE_BIAS) ? bias[i] : 0))
                .real();
        if (has(CUBLASLT_EPILOGUE_RELU)) value = std::max(value, 0.0);
        if (has(CUBLASLT_EPILOGUE_GELU))
          auxiliary(i, j) = std::exchange(value, numbers::gelu(value));
        if (has(CUBLASLT_EPILOGUE_DGELU)) value *= numbers::gelu_slope(auxiliary(i, j).real());
        if (has(CUBLASLT_EPILOGUE_DGELU_BGRAD)) bias[i] += value;
        result(i, j) = value;
      }
    result.store();
    if (sums) bias.store();
    if (has(CUBLASLT_EPILOGUE_GELU_AUX)) auxiliary.store();
  }
  return CUBLAS_STATUS_SUCCESS;
}
