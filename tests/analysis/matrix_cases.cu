// Block b touches the matrix that starts 256 b bytes in, whose lines lie 16 n elements apart.
#include "index_cases.h"

#include <mma.h>

using namespace nvcuda::wmma;

template <class Use, int height, int width, int depth, class Element, class Layout>
__global__ void loads(const int* in, int*, int n, int, int) {
  fragment<Use, height, width, depth, Element, Layout> tile;
  load_matrix_sync(tile, reinterpret_cast<const Element*>(in + 64 * blockIdx.x), 16 * n);
  __shared__ Element first;
  first = tile.x[0];
}

template <int height, int width, layout_t layout>
__global__ void stores(const int*, int* out, int n, int, int) {
  fragment<accumulator, height, width, 16, float> tile;
  fill_fragment(tile, 1);
  store_matrix_sync(reinterpret_cast<float*>(out + 64 * blockIdx.x), tile, 16 * n, layout);
}

std::vector<mekc::tests::MatrixCase> mekc::tests::matrix_cases() {
  const auto address = [](void (*kernel)(const int*, int*, int, int, int)) {
    return reinterpret_cast<const void*>(kernel);
  };
  return {{address(loads<matrix_a, 32, 8, 16, half, row_major>), false, 32, 16, 2},
          {address(loads<matrix_a, 32, 8, 16, half, col_major>), false, 16, 32, 2},
          {address(loads<matrix_b, 32, 8, 16, half, row_major>), false, 16, 8, 2},
          {address(loads<matrix_b, 8, 32, 16, signed char, col_major>), false, 32, 16, 1},
          {address(stores<32, 8, mem_row_major>), true, 32, 8, 4},
          {address(stores<32, 8, mem_col_major>), true, 8, 32, 4}};
}
