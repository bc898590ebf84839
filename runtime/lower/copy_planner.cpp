#include "runtime/lower/copy_planner.h"

#include <algorithm>

namespace mekong {
namespace {

/// Adds a run, as another row of the last box if it fits there on both sides.
void add_row(std::vector<BoxCopy>& boxes, Offset width, Offset source, Offset target) {
  if (!boxes.empty() && boxes.back().shape.width == width) {
    auto& [shape, from, to] = boxes.back();
    if (shape.rows == 1) {
      from.row_pitch = source - from.offset;
      to.row_pitch = target - to.offset;
    }
    if (from.row_start(shape.rows, 0) == source && to.row_start(shape.rows, 0) == target) {
      ++shape.rows;
      return;
    }
  }
  boxes.push_back({{width}, {source}, {target}});
}

/// The part of `copy` that reads `part`.
std::vector<BoxCopy> restricted(const BoxCopy& copy, const Region& part) {
  if (part.size() == copy.shape.bytes()) return {copy};
  std::vector<BoxCopy> boxes;
  const Layout &from = copy.from, &to = copy.to;
  if (from.row_pitch == to.row_pitch && from.slice_pitch == to.slice_pitch) {
    for (const Box& box : part.boxes())
      boxes.emplace_back(BoxCopy{box.shape, box.layout, box.layout}).to.offset +=
          to.offset - from.offset;
    return boxes;
  }
  part.for_each_run([&](ByteRange run) {
    while (run.size() > 0) {
      const Offset slice = from.slice_pitch ? (run.begin - from.offset) / from.slice_pitch : 0;
      const Offset row = (run.begin - from.row_start(0, slice)) / from.row_pitch;
      const Offset column = run.begin - from.row_start(row, slice);
      const Offset width = std::min(run.size(), copy.shape.width - column);
      add_row(boxes, width, run.begin, to.row_start(row, slice) + column);
      run.begin += width;
    }
  });
  return boxes;
}

std::vector<Box> targets_of(const std::vector<BoxCopy>& copies) {
  std::vector<Box> boxes;
  boxes.reserve(copies.size());
  for (const BoxCopy& copy : copies) boxes.push_back({copy.shape, copy.to});
  return boxes;
}

} // namespace

BoxCopy flattened(BoxCopy copy) {
  auto& [shape, from, to] = copy;
  if (shape.rows == 1) {
    from.row_pitch = from.slice_pitch;
    to.row_pitch = to.slice_pitch;
  }
  if (from.slice_pitch == shape.rows * from.row_pitch &&
      to.slice_pitch == shape.rows * to.row_pitch)
    shape = {shape.width, shape.rows * shape.slices};
  if (shape.slices == 1 && from.row_pitch == shape.width && to.row_pitch == shape.width)
    shape = {shape.bytes()};
  if (shape.rows == 1) from.row_pitch = to.row_pitch = 0;
  if (shape.slices == 1) from.slice_pitch = to.slice_pitch = 0;
  return copy;
}

Plan plan_copy(const BoxCopy& request, const SharedTracker& source,
               const SharedTracker& destination, Place landing) {
  const BoxCopy copy = flattened(request);
  const Region wanted(Box{copy.shape, copy.from});
  Tracker::Sources sources;
  if (source)
    sources = source->sources(wanted, destination ? Place::home : Place::host);
  else
    sources.copies[Place::host] = wanted;

  Plan plan;
  plan.after = {source, destination};
  plan.written = {{}, Region(Box{copy.shape, copy.to})};
  if (!destination) {
    const Site target{copy_destination, Place::host};
    for (const auto& [holder, part] : sources.copies)
      plan.transfers.push_back({{copy_source, holder}, target, restricted(copy, part)});
    for (const auto& [value, part] : sources.fills)
      plan.fills.push_back({target, value, targets_of(restricted(copy, part))});
    return plan;
  }

  Tracker after = *destination;
  after.invalidate(plan.written[copy_destination]);
  for (const auto& [value, part] : sources.fills)
    after.record_fill(value, target_region(restricted(copy, part)));
  if (source)
    for (const auto& [holder, held] : source->holdings())
      if (holder != Place::host) sources.copies[holder] = wanted & held;
  for (const auto& [holder, part] : sources.copies) {
    if (part.empty()) continue;
    const Site target{copy_destination, holder == Place::host ? landing : holder};
    plan.transfers.push_back({{copy_source, holder}, target, restricted(copy, part)});
    plan.residencies.push_back({target, target_region(plan.transfers.back().boxes)});
    after.record_copy(target.place, plan.residencies.back().bytes);
  }
  plan.after[copy_destination] = std::make_shared<const Tracker>(std::move(after));
  return plan;
}

} // namespace mekong
