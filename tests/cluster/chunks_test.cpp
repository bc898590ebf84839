#include "runtime/cluster/chunks.h"

#include <catch2/catch.hpp>

using namespace mekong;

namespace {

void append_offsets(std::vector<Offset>& offsets, const Shape& shape, const Layout& layout) {
  for (Offset slice = 0; slice < shape.slices; ++slice)
    for (Offset row = 0; row < shape.rows; ++row)
      for (Offset column = 0; column < shape.width; ++column)
        offsets.push_back(layout.row_start(row, slice) + column);
}

} // namespace

TEST_CASE("chunks of any size hold every byte once, in order") {
  const BoxCopy boxes[] = {{{5, 3, 4}, {7, 9, 40}}, {{1}, {300}}, {{23, 2}, {400, 30}}};
  std::vector<Offset> expected;
  for (const BoxCopy& box : boxes) append_offsets(expected, box.shape, box.from);
  for (Offset limit = 1; limit < 120; ++limit) {
    std::vector<Offset> found;
    for (const cluster::Chunk& chunk : cluster::chunks_of(boxes, &BoxCopy::from, limit)) {
      std::vector<Offset> packed;
      for (const BoxCopy& piece : chunk.pieces) {
        append_offsets(found, piece.shape, piece.from);
        append_offsets(packed, piece.shape, piece.to);
      }
      std::vector<Offset> dense;
      append_offsets(dense, {chunk.bytes}, {});
      REQUIRE(packed == dense);
      REQUIRE(chunk.bytes <= limit);
    }
    REQUIRE(found == expected);
  }
}

TEST_CASE("a run beyond what MPI can count is cut") {
  const BoxCopy huge[] = {{{Offset{5} << 30}}};
  const auto chunks = cluster::chunks_of(huge, &BoxCopy::to, 1 << 30);
  REQUIRE(chunks.size() == 5);
  CHECK(chunks.back().pieces.at(0).from.offset == Offset{4} << 30);
}
