#include "runtime/devices/gpu/pieces.h"

#include <algorithm>

namespace mekong::gpu {
namespace {

/// A box as repeats of a smaller one: of a slice, a row or a byte.
struct Repeats {
  Offset Shape::* count;
  Offset from_pitch, to_pitch;
  bool can_be_joined;
};

Repeats outermost(const BoxCopy& box, const PieceLimits& limits) {
  const auto& [shape, from, to] = box;
  if (shape.rows == 1) return {&Shape::width, 1, 1, true};
  const bool pitched = std::max(from.row_pitch, to.row_pitch) <= limits.pitch;
  if (shape.slices == 1) return {&Shape::rows, from.row_pitch, to.row_pitch, pitched};
  return {&Shape::slices, from.slice_pitch, to.slice_pitch,
          pitched && limits.has_slices && from.slice_pitch % from.row_pitch == 0 &&
              to.slice_pitch % to.row_pitch == 0};
}

Offset repeats_within(const PieceLimits::Room& room, const Layout& layout, const Shape& one,
                      Offset pitch) {
  if (!room) return PieceLimits::none;
  return floor_divide(room(layout.offset) - (layout.end_of(one) - layout.offset), pitch) + 1;
}

} // namespace

void cut(BoxCopy box, const PieceLimits& limits, std::vector<BoxCopy>& pieces) {
  if (box.shape.bytes() == 0) return;
  if (box.shape.rows == 1)
    box = {{box.shape.width, box.shape.slices},
           {box.from.offset, box.from.slice_pitch},
           {box.to.offset, box.to.slice_pitch}};
  const auto [count, from_pitch, to_pitch, can_be_joined] = outermost(box, limits);
  Shape one = box.shape;
  one.*count = 1;

  for (Offset left = box.shape.*count; left > 0;) {
    const Offset fitting = std::min({can_be_joined ? left : 0, limits.bytes / one.bytes(),
                                     repeats_within(limits.from, box.from, one, from_pitch),
                                     repeats_within(limits.to, box.to, one, to_pitch)});
    const Offset taken = std::max<Offset>(fitting, 1);
    box.shape.*count = taken;
    if (fitting > 0)
      pieces.push_back(box);
    else
      cut(box, limits, pieces);
    box.from.offset += taken * from_pitch;
    box.to.offset += taken * to_pitch;
    left -= taken;
  }
}

} // namespace mekong::gpu
