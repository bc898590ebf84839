// The shapes that one copy or fill can have. All units are bytes.
#pragma once

#include <cstdint>

namespace mekong {

using Offset = std::int64_t;

/// Half-open span of bytes.
struct ByteRange {
  Offset begin = 0, end = 0;
  Offset size() const { return end - begin; }
  bool operator==(const ByteRange&) const = default;
};

struct Shape {
  Offset width = 0, rows = 1, slices = 1;
  Offset bytes() const { return width * rows * slices; }
  bool operator==(const Shape&) const = default;
};

/// Where the rows of a shape lie. They ascend and never overlap. A pitch that repeats nothing is 0.
struct Layout {
  Offset offset = 0, row_pitch = 0, slice_pitch = 0;
  Offset row_start(Offset row, Offset slice) const {
    return offset + row * row_pitch + slice * slice_pitch;
  }
  /// One past the last byte of `shape`.
  Offset end_of(const Shape& shape) const {
    return row_start(shape.rows - 1, shape.slices - 1) + shape.width;
  }
  bool operator==(const Layout&) const = default;
};

struct Box {
  Shape shape;
  Layout layout;
  bool operator==(const Box&) const = default;
};

struct BoxCopy {
  Shape shape;
  Layout from, to;
  bool operator==(const BoxCopy&) const = default;
};

constexpr Offset floor_divide(Offset value, Offset divisor) {
  return value / divisor - (value % divisor < 0);
}
constexpr Offset round_down(Offset value, Offset unit) { return floor_divide(value, unit) * unit; }
constexpr Offset round_up(Offset value, Offset unit) { return round_down(value + unit - 1, unit); }

} // namespace mekong
