// Builds regions from ranges, boxes and repetitions, and turns them back into runs and boxes.
#include "runtime/regions/region.h"

#include <algorithm>

namespace mekong {
namespace {

/// Adds a run, as another row of the last box if it fits there.
void add_run(std::vector<Box>& boxes, ByteRange run) {
  if (!boxes.empty()) {
    auto& [shape, layout] = boxes.back();
    if (shape.width == run.size() && shape.slices == 1) {
      if (shape.rows == 1) layout.row_pitch = run.begin - layout.offset;
      if (layout.row_start(shape.rows, 0) == run.begin) {
        ++shape.rows;
        return;
      }
    }
  }
  boxes.push_back({{run.size()}, {run.begin}});
}

void add_repeated(std::vector<Box>& boxes, Box box, Offset count, Offset stride) {
  if (count > 1 && box.shape.rows == 1) {
    box.shape.rows = count;
    box.layout.row_pitch = stride;
  } else if (count > 1 && box.shape.slices == 1) {
    box.shape.slices = count;
    box.layout.slice_pitch = stride;
  } else {
    for (; count > 1; --count, box.layout.offset += stride) boxes.push_back(box);
  }
  boxes.push_back(box);
}

} // namespace

Region::Region(const Box& box) {
  if (box.shape.bytes() == 0) return;
  if (box.shape.bytes() == box.shape.width) {
    append({box.layout.offset, box.layout.offset + box.shape.width});
    return;
  }
  // The rows of a box do not interleave, so no budget is needed.
  *this = *Region(box.layout.offset, box.layout.offset + box.shape.width)
               .repeated(box.shape.rows, box.layout.row_pitch, 0)
               ->repeated(box.shape.slices, box.layout.slice_pitch, 0);
}

Region Region::union_of(std::vector<ByteRange> ranges) {
  std::sort(ranges.begin(), ranges.end(),
            [](ByteRange a, ByteRange b) { return a.begin < b.begin; });
  Region all;
  for (const ByteRange range : ranges)
    all.append({all.empty() ? range.begin : std::max(range.begin, all.hull().end), range.end});
  return all;
}

Region Region::union_of(std::vector<Region> regions) {
  // Those that follow each other, as the parts of a launch often do, are only joined.
  auto last = regions.begin();
  for (Region& region : regions) {
    if (&region == &*last) continue;
    if (region.empty() || last->empty() || last->hull().end <= region.hull().begin)
      *last |= std::move(region);
    else
      *++last = std::move(region);
  }
  if (!regions.empty()) regions.erase(last + 1, regions.end());
  for (std::size_t step = 1; step < regions.size(); step *= 2)
    for (std::size_t i = 0; i + step < regions.size(); i += 2 * step)
      regions[i] |= regions[i + step];
  return regions.empty() ? Region() : std::move(regions.front());
}

std::optional<Region> Region::repeated(Offset count, Offset stride,
                                       std::size_t max_complexity) const {
  if (count == 1 || empty()) return *this;
  const ByteRange first = hull(), all{first.begin, first.end + (count - 1) * stride};
  if (stride <= first.size() && size() == first.size()) return Region(all);

  if (const Offset column = first.begin - round_down(first.begin, stride);
      is_range() && column + first.size() <= stride) {
    Region result;
    result.size_ = count * first.size();
    result.spans_.push_back({all.begin, all.end, stride, share({column, column + first.size()})});
    return result;
  }
  if (stride >= first.size()) {
    const Region cell = shifted(-round_down(first.begin, stride));
    const Region wrapped = (cell & Region(stride, 2 * stride)).shifted(-stride);
    Region result;
    result.append_periodic(all, stride, share(wrapped | (cell & Region(0, stride))));
    return result;
  }

  Region result = *this;
  for (Offset copies = 1; copies < count;) {
    const Offset more = std::min(copies, count - copies);
    result |= result.shifted(more * stride);
    copies += more;
    if (result.complexity() > max_complexity) return std::nullopt;
  }
  return result;
}

Region Region::without_gaps(double share) const {
  if (empty() || is_range()) return *this;
  Region result;
  ByteRange run{}; // It is solid, and has not been added yet.
  const auto add = [&](const Span& span) {
    const ByteRange range{span.begin, span.end};
    if (!span.pattern && range.begin - run.end <= share * std::min(run.size(), range.size()) &&
        run.size() > 0) {
      run.end = range.end;
      return;
    }
    result.append({run.begin, run.end});
    run = span.pattern ? ByteRange{} : range;
    if (span.pattern) result.append(span);
  };
  for (const Span& span : spans_) {
    if (!span.pattern || span.is_bundle()) {
      add(span);
      continue;
    }
    // From its first byte on, a period holds whole rows, wherever they lie to address 0.
    const Region cell =
        unrolled(span.clipped(span.begin, span.begin + span.period)).without_gaps(share);
    if (cell.is_range() && span.period - cell.size() <= share * cell.size()) {
      add({span.begin, span.end});
    } else if (cell.size() == span.pattern->size()) {
      add(span);
    } else {
      const Offset cells = (span.end - span.begin) / span.period + 1;
      const Region closed =
          cell.repeated(cells, span.period, 0).value() & Region(span.begin, span.end);
      for (const Span& piece : closed.spans_) add(piece);
    }
  }
  result.append({run.begin, run.end});
  return result;
}

Region Region::rounded_to(Offset page) const {
  std::vector<ByteRange> pages;
  const auto add = [&](const auto& self, const Region& region) -> void {
    for (const Span& span : region.spans_) {
      // Gaps smaller than a page cannot leave one untouched.
      if (span.pattern && span.period - span.pattern->size() >= page)
        self(self, unrolled(span));
      else
        pages.push_back({round_down(span.begin, page), round_up(span.end, page)});
    }
  };
  add(add, *this);
  return union_of(std::move(pages));
}

void Region::for_each_run(const std::function<void(ByteRange)>& visit) const {
  for (const Span& span : spans_) {
    if (span.pattern)
      unrolled(span).for_each_run(visit);
    else
      visit({span.begin, span.end});
  }
}

std::vector<Box> Region::boxes() const {
  std::vector<Box> boxes;
  for (const Span& span : spans_) {
    if (!span.pattern) {
      add_run(boxes, {span.begin, span.end});
      continue;
    }
    if (span.is_bundle()) {
      for (const Box& box : span.pattern->boxes()) {
        if (box.shape.bytes() == box.shape.width)
          add_run(boxes, {box.layout.offset, box.layout.offset + box.shape.width});
        else
          boxes.push_back(box);
      }
      continue;
    }
    const Region cell = unrolled(span.clipped(span.begin, span.begin + span.period));
    const Offset cells = span.count(span.begin, span.end) / cell.size();
    for (const Box& box : cell.boxes()) add_repeated(boxes, box, cells, span.period);
    for (const Box& box : of(span.clipped(span.begin + cells * span.period, span.end)).boxes())
      boxes.push_back(box);
  }
  return boxes;
}

std::string Region::to_string() const {
  std::string result;
  const Region unbundled = shifted(0);
  for (const Span& span : unbundled.spans_) {
    result += (result.empty() ? "[" : " [") + std::to_string(span.begin) + ", " +
              std::to_string(span.end) + ")";
    if (span.pattern) result += " every " + std::to_string(span.period) + span.pattern->to_string();
  }
  return "{" + result + "}";
}

} // namespace mekong
