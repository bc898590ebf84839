#include "runtime/cluster/chunks.h"

#include <algorithm>

namespace mekong::cluster {
namespace {

void add(std::vector<Chunk>& chunks, Shape shape, Layout layout, Offset limit) {
  if (chunks.empty() || chunks.back().bytes + shape.bytes() > limit) chunks.emplace_back();
  Chunk& chunk = chunks.back();
  Layout packed{chunk.bytes, shape.width, shape.width * shape.rows};
  if (shape.rows == 1) layout.row_pitch = packed.row_pitch = 0;
  if (shape.slices == 1) layout.slice_pitch = packed.slice_pitch = 0;
  chunk.pieces.push_back({shape, layout, packed});
  chunk.bytes += shape.bytes();
}

} // namespace

std::vector<Chunk> chunks_of(std::span<const BoxCopy> boxes, Layout BoxCopy::* side, Offset limit) {
  std::vector<Chunk> chunks;
  for (const BoxCopy& box : boxes) {
    if (box.shape.bytes() == 0) continue;
    const auto [width, rows, slices] = box.shape;
    const Shape step{std::min(width, limit), std::max<Offset>(1, limit / width),
                     std::max<Offset>(1, limit / (width * rows))};
    for (Offset slice = 0; slice < slices; slice += step.slices)
      for (Offset row = 0; row < rows; row += step.rows)
        for (Offset column = 0; column < width; column += step.width) {
          Layout layout = box.*side;
          layout.offset = layout.row_start(row, slice) + column;
          add(chunks,
              {std::min(step.width, width - column), std::min(step.rows, rows - row),
               std::min(step.slices, slices - slice)},
              layout, limit);
        }
  }
  return chunks;
}

std::vector<BoxCopy> cut_at_pages(std::span<const BoxCopy> rows, Paging source, Paging target) {
  const auto room = [](Paging end, Offset offset) {
    return end.page_bytes - (Offset(end.base) + offset) % end.page_bytes;
  };
  std::vector<BoxCopy> pieces;
  for (const auto& [shape, from, to] : rows)
    for (Offset at = 0; at < shape.width; at += pieces.back().shape.width)
      pieces.push_back({{std::min({shape.width - at, room(source, from.offset + at),
                                   room(target, to.offset + at)})},
                        {from.offset + at},
                        {to.offset + at}});
  return pieces;
}

} // namespace mekong::cluster
