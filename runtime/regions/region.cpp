// The normal form of a region, and its set algebra.
#include "runtime/regions/region.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace mekong {
namespace {

template <class Iterator>
Iterator first_ending_after(Iterator first, Iterator last, Offset at) {
  // A sweep usually stays on its span or moves to the next.
  for (int step = 0; step < 2; ++step, ++first)
    if (first == last || first->end > at) return first;
  return std::partition_point(first, last, [at](const auto& span) { return span.end <= at; });
}

} // namespace

Region::Span Region::Span::shifted(Offset distance) const {
  Span moved = clipped(begin + distance, end + distance);
  if (pattern && distance % period != 0) {
    // The new pattern is the one period of the old repetition that lands on 0.
    const Offset start = -(distance % period);
    moved.pattern =
        std::make_shared<Region>(unrolled(clipped(start, start + period)).shifted(-start));
  }
  return moved;
}

Offset Region::Span::rank(Offset at) const {
  if (!pattern) return at;
  const Offset cell = floor_divide(at, period);
  return cell * pattern->size() + pattern->rank(at - cell * period);
}

Offset Region::Span::byte_at_rank(Offset rank) const {
  if (!pattern) return rank;
  const Offset per_cell = pattern->size(), cell = floor_divide(rank, per_cell);
  return cell * period + pattern->byte_at_rank(rank - cell * per_cell);
}

/// Whether stretching this span over its neighbour adds exactly the neighbour's bytes.
bool Region::Span::absorbs(const Span& neighbour) const {
  if (count(std::min(end, neighbour.end), std::max(begin, neighbour.begin)) != 0) return false;
  if (!neighbour.pattern)
    return count(neighbour.begin, neighbour.end) == neighbour.end - neighbour.begin;
  return period == neighbour.period && pattern->same_spans(*neighbour.pattern);
}

Region::Region(ByteRange range) {
  if (range.begin < range.end) spans_.push_back({range.begin, range.end});
}

Offset Region::size() const {
  if (empty()) return 0;
  const Span& last = spans_.back();
  return last.before + last.count(last.begin, last.end);
}

ByteRange Region::hull() const {
  return empty() ? ByteRange{} : ByteRange{spans_.front().begin, spans_.back().end};
}

std::size_t Region::complexity() const {
  std::size_t total = spans_.size();
  for (const Span& span : spans_)
    if (span.pattern) total += span.pattern->complexity();
  return total;
}

Offset Region::rank(Offset at) const {
  const auto span = first_ending_after(spans_.begin(), spans_.end(), at);
  if (span == spans_.end()) return size();
  return span->before + (at > span->begin ? span->count(span->begin, at) : 0);
}

Offset Region::byte_at_rank(Offset rank) const {
  const auto span = std::partition_point(spans_.begin(), spans_.end(),
                                         [rank](const Span& s) { return s.before <= rank; }) -
                    1;
  return span->byte_at_rank(span->rank(span->begin) + rank - span->before);
}

bool Region::same_spans(const Region& other) const {
  return this == &other || std::equal(spans_.begin(), spans_.end(), other.spans_.begin(),
                                      other.spans_.end(), [](const Span& a, const Span& b) {
                                        return a.begin == b.begin && a.end == b.end &&
                                               a.period == b.period &&
                                               (!a.pattern || a.pattern->same_spans(*b.pattern));
                                      });
}

bool Region::operator==(const Region& other) const {
  if (same_spans(other)) return true;
  return hull() == other.hull() && size() == other.size() && (*this - other).empty();
}

Region Region::of(const Span& span) {
  Region region;
  region.append(span);
  return region;
}

Region Region::unrolled(const Span& span) {
  Region region;
  region.append_unrolled(span);
  return region;
}

void Region::push_merged(Span span) {
  for (; !empty(); spans_.pop_back()) {
    Span& last = spans_.back();
    if (last.absorbs(span)) {
      last.end = span.end;
      return;
    }
    if (!span.pattern || !span.absorbs(last)) break;
    span.begin = last.begin;
  }
  span.before = size();
  spans_.push_back(std::move(span));
}

void Region::append(Span span) {
  if (span.begin >= span.end) return;
  if (span.pattern) {
    const Offset first = span.rank(span.begin), last = span.rank(span.end) - 1;
    if (first > last) return;
    span.begin = span.byte_at_rank(first);
    span.end = span.byte_at_rank(last) + 1;
    if (span.end - span.begin <= span.period) return append_unrolled(span);
  }
  push_merged(std::move(span));
}

void Region::append_all(const Region& region) {
  for (const Span& span : region.spans_) push_merged(span);
}

void Region::append_unrolled(const Span& span) {
  const std::vector<Span>& parts = span.pattern->spans_;
  for (Offset cell = round_down(span.begin, span.period); cell < span.end; cell += span.period) {
    const Offset from = span.begin - cell, to = span.end - cell;
    for (auto part = first_ending_after(parts.begin(), parts.end(), from);
         part != parts.end() && part->begin < to; ++part)
      append(part->clipped(std::max(part->begin, from), std::min(part->end, to)).shifted(cell));
  }
}

void Region::append_periodic(ByteRange range, Offset period, Region pattern) {
  if (pattern.empty()) return;
  // A pattern that is one span, repeating evenly across the seam, needs no outer period.
  const Span& only = pattern.spans_.front();
  if (pattern.spans_.size() == 1 && (!only.pattern || period % only.period == 0) &&
      only.count(0, period) == pattern.size())
    return append(only.clipped(range.begin, range.end));
  append({range.begin, range.end, period, std::make_shared<Region>(std::move(pattern))});
}

/// Both spans have the same bounds.
void Region::append_combined(const Span& left, const Span& right, Keep keep) {
  const ByteRange range{left.begin, left.end};
  if (left.period > right.period)
    return append_combined(right, left, {keep.right_only, keep.left_only, keep.both});

  if (!left.pattern) {
    const bool keeps_gaps = keep.left_only && right.pattern;
    if (keep.both) return append(keeps_gaps ? left : right);
    if (keeps_gaps) append_periodic(range, right.period, Region(0, right.period) - *right.pattern);
    return;
  }
  if (left.period == right.period)
    return append_periodic(range, left.period, combine(*left.pattern, *right.pattern, keep));

  const Offset factor = left.period / std::gcd(left.period, right.period);
  if (factor > range.size() / 2 / right.period)
    return append_all(combine(of(left), unrolled(right), keep));
  const Offset common = factor * right.period;
  append_periodic(range, common,
                  combine(of(left.clipped(0, common)), of(right.clipped(0, common)), keep));
}

Region Region::combine(const Region& left, const Region& right, Keep keep) {
  constexpr Offset never = std::numeric_limits<Offset>::max();
  Region result;
  auto a = left.spans_.begin(), b = right.spans_.begin();
  for (Offset at = -never; at != never;) {
    a = first_ending_after(a, left.spans_.end(), at);
    b = first_ending_after(b, right.spans_.end(), at);
    const Offset a_begin = a == left.spans_.end() ? never : std::max(a->begin, at);
    const Offset b_begin = b == right.spans_.end() ? never : std::max(b->begin, at);
    if (a_begin == b_begin) {
      if (a_begin == never) break;
      at = std::min(a->end, b->end);
      result.append_combined(a->clipped(a_begin, at), b->clipped(a_begin, at), keep);
      continue;
    }
    const bool left_first = a_begin < b_begin;
    at = std::max(a_begin, b_begin);
    if (left_first ? keep.left_only : keep.right_only) {
      const Span& alone = left_first ? *a : *b;
      at = std::min(at, alone.end);
      result.append(alone.clipped(std::min(a_begin, b_begin), at));
    }
  }
  return result;
}

Region Region::operator|(const Region& other) const {
  return empty() ? other : combine(*this, other, {true, true, true});
}

Region Region::operator&(const Region& other) const {
  return combine(*this, other, {false, false, true});
}

Region Region::operator-(const Region& other) const {
  return combine(*this, other, {true, false, false});
}

Region& Region::operator|=(const Region& other) {
  if (!other.empty()) *this = *this | other;
  return *this;
}

Region& Region::operator-=(const Region& other) {
  const ByteRange ours = hull(), theirs = other.hull();
  if (ours.begin < theirs.end && theirs.begin < ours.end) *this = *this - other;
  return *this;
}

Region Region::shifted(Offset distance) const {
  Region moved;
  for (const Span& span : spans_) moved.push_merged(span.shifted(distance));
  return moved;
}

} // namespace mekong
