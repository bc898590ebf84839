// The problem that both tiled Cholesky programs solve, A = transpose(U) * U, and its check.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int tile = 256;

/// The upper triangle of tiles, each of them contiguous and by rows.
struct TiledMatrix {
  explicit TiledMatrix(int tiles) : tiles(tiles), values(offset(tiles - 1, tiles)) {
    for (int row = 0; row < size(); ++row)
      for (int column = row / tile * tile; column < size(); ++column)
        at(row, column) = original(row, column);
  }

  int size() const { return tiles * tile; }
  size_t offset(int row, int column) const {
    return size_t(row * tiles - row * (row + 1) / 2 + column) * tile * tile;
  }
  float original(int row, int column) const {
    return 1.0f / (1 + std::abs(row - column)) + (row == column ? 30 : 0);
  }
  float& at(int row, int column) {
    return values[offset(row / tile, column / tile) + row % tile * tile + column % tile];
  }

  /// Ends the program unless it holds U, by a sample of elements from every tile.
  void check_factor() {
    for (int row = 0; row < size(); row += 61)
      for (int column = row; column < size(); column += 67) {
        double product = 0;
        for (int k = 0; k <= row; ++k) product += double(at(k, row)) * at(k, column);
        if (std::fabs(product - original(row, column)) <= 1e-4 * original(row, column)) continue;
        std::printf("FAIL at row %d, column %d\n", row, column);
        std::exit(1);
      }
  }

  int tiles;
  std::vector<float> values;
};

/// Calls the three steps in program order, with the offsets of their tiles. The last is written.
template <class Factor, class Solve, class Update>
void factorise(const TiledMatrix& matrix, Factor factor, Solve solve, Update update) {
  for (int k = 0; k < matrix.tiles; ++k) {
    factor(matrix.offset(k, k));
    for (int column = k + 1; column < matrix.tiles; ++column)
      solve(matrix.offset(k, k), matrix.offset(k, column));
    for (int row = k + 1; row < matrix.tiles; ++row)
      for (int column = row; column < matrix.tiles; ++column)
        update(matrix.offset(k, row), matrix.offset(k, column), matrix.offset(row, column));
  }
}
