// SpMV and SpMM against plain loops, on seeded random matrices, layouts and modes.
// flags: -lcusparse -std=c++17
#include "arrays.h"

#include <cusparse.h>

#define CHECK_SPARSE(call) CHECK((call) == CUSPARSE_STATUS_SUCCESS)

cusparseHandle_t handle;

struct Sparse {
  int rows, columns, base = between(0, 1);
  Vector offsets, indices, values;
  cusparseSpMatDescr_t description;

  Sparse(cudaDataType type, bool is_wide, int m, int n)
      : rows(m), columns(n), offsets(is_wide ? CUDA_R_64I : CUDA_R_32I, m + 1), indices(offsets.type, 2 * m), values(type, 2 * m) {
    draw(0);
    const cusparseIndexType_t width = is_wide ? CUSPARSE_INDEX_64I : CUSPARSE_INDEX_32I;
    CHECK_SPARSE(cusparseCreateCsr(&description, m, n, 2 * m, offsets.device, indices.device, values.device, width, width,
                                   static_cast<cusparseIndexBase_t>(base), type));
  }
  ~Sparse() { cusparseDestroySpMat(description); }

  /// A periodic band, `shift` columns off the diagonal. Two rows have four entries together.
  void draw(int shift) {
    for (int i = 0; i <= rows; ++i) offsets[i] = base + 2 * i + (i % 2 && i < rows ? between(-2, 2) : 0);
    for (int i = 0; i < rows; ++i)
      for (int at = start(i); at < start(i + 1); ++at) indices[at] = base + (i * columns / rows + shift + 3 * (at - start(i)) + columns - 4) % columns;
    offsets.upload(), indices.upload();
  }
  int start(int row) { return offsets[row].real() - base; }
};

/// The columns of B and C are one vector if there are none.
void products(cudaDataType type, bool is_wide, int columns, bool transposes) {
  const int n = std::max(columns, 1), longest = columns ? 300 : 5000;
  Sparse a(type, is_wide, between(longest / 2, longest), between(longest / 2, longest));
  const int m = transposes ? a.columns : a.rows, k = transposes ? a.rows : a.columns;
  Matrix b(type, k, n, columns && between(0, 1)), c(type, m, n, columns && between(0, 1));
  Scalar alpha(type), beta(type);
  if (between(0, 1)) beta.set(0), c(m - 1, n - 1) = NAN, c.upload();
  const auto operation = [](bool is_so) { return is_so ? CUSPARSE_OPERATION_TRANSPOSE : CUSPARSE_OPERATION_NON_TRANSPOSE; };
  const auto order = [](bool is_row_major) { return is_row_major ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL; };
  const auto multiply = [&](int inner) {
    size_t bytes = 0;
    if (columns == 0) {
      cusparseDnVecDescr_t x, y;
      CHECK_SPARSE(cusparseCreateDnVec(&x, inner, b.device, type));
      CHECK_SPARSE(cusparseCreateDnVec(&y, m, c.device, type));
      const auto call = [&](auto function, auto last) {
        return function(handle, operation(transposes), alpha.pointer(), a.description, x, beta.pointer(), y, type, CUSPARSE_SPMV_ALG_DEFAULT, last);
      };
      if (const cusparseStatus_t status = call(cusparseSpMV_bufferSize, &bytes)) return status;
      return call(cusparseSpMV, Array(CUDA_R_32F, bytes).device);
    }
    const bool turns = between(0, 1);
    cusparseDnMatDescr_t x, y;
    CHECK_SPARSE(cusparseCreateDnMat(&x, turns ? n : inner, turns ? inner : n, b.pitch, b.device, type, order(b.is_transposed != turns)));
    CHECK_SPARSE(cusparseCreateDnMat(&y, m, n, c.pitch, c.device, type, order(c.is_transposed)));
    const auto call = [&](auto function, auto last) {
      return function(handle, operation(transposes), operation(turns), alpha.pointer(), a.description, x, beta.pointer(), y, type,
                      CUSPARSE_SPMM_ALG_DEFAULT, last);
    };
    if (const cusparseStatus_t status = call(cusparseSpMM_bufferSize, &bytes)) return status;
    return call(cusparseSpMM, Array(CUDA_R_32F, bytes).device);
  };
  CHECK(multiply(k - 1) == CUSPARSE_STATUS_INVALID_VALUE);

  // The same call follows with another pattern in the same arrays.
  for (const int shift : {0, a.columns / 2}) {
    a.draw(shift);
    CHECK_SPARSE(multiply(k));
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i < m; ++i) c(i, j) = beta.times(c(i, j));
      for (int row = 0; row < a.rows; ++row)
        for (int at = a.start(row); at < a.start(row + 1); ++at) {
          const int column = a.indices[at].real() - a.base;
          c(transposes ? column : row, j) += alpha.value() * a.values[at] * b(transposes ? row : column, j);
        }
    }
    CHECK(c.matches());
  }
}

int main() {
  cudaStream_t stream;
  CHECK_CUDA(cudaStreamCreate(&stream));
  CHECK_SPARSE(cusparseCreate(&handle));
  CHECK_SPARSE(cusparseSetStream(handle, stream));
  for (int round = 0; round < 6; ++round) {
    scalars_on_device = between(0, 1);
    CHECK_SPARSE(cusparseSetPointerMode(handle, scalars_on_device ? CUSPARSE_POINTER_MODE_DEVICE : CUSPARSE_POINTER_MODE_HOST));
    for (const int columns : {0, round % 2 ? between(1, 5) : between(33, 70)})
      products(round & 1 ? CUDA_R_32F : CUDA_R_64F, round & 2, columns, round >= 4);
  }
  CHECK_SPARSE(cusparseDestroy(handle));
  puts("PASS");
}
