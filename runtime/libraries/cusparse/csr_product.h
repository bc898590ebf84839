// C = alpha op(A) op(B) + beta C for a sparse A in CSR, which is the descriptor of SpMV and SpMM.
// The grid's axes are C's rows and its columns. A part reads the stretch of A that its row offsets
// name, and the rows of B that the column indices there name.
#pragma once

#include "runtime/libraries/descriptor.h"

#include <cusparse.h>

namespace mekong::libraries {

/// The arguments of a call, apart from their types.
struct SparseProduct {
  static constexpr const char* names[] = {"row offsets", "column indices", "values", "B",
                                          "C",           "alpha",          "beta"};
  enum : unsigned { offsets, indices, values, b, c, alpha, beta };

  struct Dense {
    Index pitch = 1;
    int is_row_major = 0, is_transposed = 0;

    /// How far apart the neighbours within a column, and within a row, are after any transposition.
    Index row_step() const { return is_row_major != is_transposed ? pitch : 1; }
    Index column_step() const { return is_row_major != is_transposed ? 1 : pitch; }
    Elements part(Range rows, Range columns) const {
      return {rows.first * row_step() + columns.first * column_step(),
              {{rows.count, row_step()}, {columns.count, column_step()}}};
    }
  };

  void* arrays[7]{}; ///< The last two are for the pointer mode of the device.
  /// Of C. If A is transposed, all of its rows add to all of these rows, which are then one tile.
  Tiling rows, columns;
  Index a_rows = 0, a_columns = 0, entries = 0, base = 0;
  Dense dense_b, dense_c;
  int is_transposed = 0, is_vector = 0, algorithm = 0, ignores_old_result = 0;
  double scalars[2]{}; ///< Each begins with a number of the values' type.
};

/// The values are `float`s or `double`s, and the indices have 32 or 64 bits.
cudaError_t launch_product(const SparseProduct& product, cudaDataType value_type,
                           cusparseIndexType_t index_type, cudaStream_t stream);

} // namespace mekong::libraries
