// The normal form of a region, and its set algebra.
#include "runtime/regions/region.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace mekong {
namespace {

template <class Iterator>
Iterator first_ending_after(Iterator first, const Iterator& last, Offset at) {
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
    moved.pattern = share(unrolled(clipped(start, start + period)).shifted(-start));
  }
  return moved;
}

Offset Region::Span::rank(Offset at) const {
  if (!pattern) return at;
  if (at >= 0 && at < period) return pattern->rank(at);
  const Offset cell = floor_divide(at, period);
  return cell * pattern->size() + pattern->rank(at - cell * period);
}

Offset Region::Span::begin_from(Offset at) const {
  if (!pattern) return at;
  const Offset cell = round_down(at, period), within = at - cell;
  const auto& parts = pattern->spans_;
  const auto part = first_ending_after(parts.begin(), parts.end(), within);
  if (part == parts.end()) return cell + period + parts.front().begin;
  return cell + (within <= part->begin ? part->begin : part->begin_from(within));
}

Offset Region::Span::end_before(Offset at) const {
  if (!pattern) return at;
  const Offset cell = round_down(at, period), within = at - cell;
  const auto& parts = pattern->spans_;
  const auto part = first_ending_after(parts.begin(), parts.end(), within);
  if (part != parts.end() && part->begin < within) return cell + part->end_before(within);
  return part == parts.begin() ? cell - period + parts.back().end : cell + std::prev(part)->end;
}

bool Region::Span::trim() {
  begin = begin_from(begin);
  if (begin >= end) return false;
  end = end_before(end);
  return true;
}

/// Whether stretching this span over its neighbour adds exactly the neighbour's bytes.
bool Region::Span::absorbs(const Span& neighbour) const {
  if (is_bundle() || neighbour.is_bundle()) return false;
  if (!pattern) return !neighbour.pattern && (end == neighbour.begin || begin == neighbour.end);
  const auto adjoins = [&] {
    return count(std::min(end, neighbour.end), std::max(begin, neighbour.begin)) == 0;
  };
  if (!neighbour.pattern)
    return count(neighbour.begin, neighbour.end) == neighbour.end - neighbour.begin && adjoins();
  if (period == neighbour.period) return pattern->same_spans(*neighbour.pattern) && adjoins();
  // The rows of one more plane, which an operation has cut off a stack of them.
  if (neighbour.period > period || neighbour.end - neighbour.begin > period || !adjoins())
    return false;
  const Region own = of(clipped(neighbour.begin, neighbour.end));
  const auto is_neighbour = [&](const Span& span) {
    return span.begin == neighbour.begin && span.end == neighbour.end &&
           span.period == neighbour.period && span.pattern->same_spans(*neighbour.pattern);
  };
  return own.spans_.size() == 1 && is_neighbour(own.spans_.front());
}

std::size_t Region::complexity() const {
  std::size_t total = spans_.size();
  for (const Span& span : spans_)
    if (span.pattern && !span.is_bundle()) total += span.pattern->complexity();
  return total;
}

Offset Region::rank(Offset at) const {
  if (is_range()) return std::clamp(at, hull().begin, hull().end) - hull().begin;
  const auto span = first_ending_after(spans_.begin(), spans_.end(), at);
  if (span == spans_.end()) return size();
  return span->before + (at > span->begin ? span->count(span->begin, at) : 0);
}

bool Region::has_spans_of(const Region& other) const {
  return std::equal(spans_.begin(), spans_.end(), other.spans_.begin(), other.spans_.end(),
                    [](const Span& a, const Span& b) {
                      return a.begin == b.begin && a.end == b.end && a.period == b.period &&
                             (!a.pattern || a.pattern->same_spans(*b.pattern));
                    });
}

bool Region::operator==(const Region& other) const {
  if (size() != other.size() || hull() != other.hull()) return false;
  return same_spans(other) || (*this - other).empty();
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
  const Offset size = span.is_bundle() ? span.pattern->size() : span.count(span.begin, span.end);
  push_merged(std::move(span), size);
}

void Region::push_merged(Span span, Offset size) {
  span.before = this->size();
  size_ = span.before + size;
  for (; !empty(); spans_.pop_back()) {
    Span& last = spans_.back();
    if (last.absorbs(span)) {
      last.end = span.end;
      return;
    }
    if (!span.pattern || !span.absorbs(last)) break;
    span.begin = last.begin;
    span.before = last.before;
  }
  spans_.push_back(std::move(span));
}

void Region::append(Span span) {
  if (span.begin >= span.end) return;
  if (span.is_bundle()) {
    if (span.pattern->hull() != ByteRange{span.begin, span.end}) return append_unrolled(span);
  } else if (span.pattern) {
    if (!span.trim()) return;
    if (span.end - span.begin <= span.period) return append_unrolled(span);
  }
  push_merged(std::move(span));
}

void Region::append_all(const Region& region) {
  for (const Span& span : region.spans_) push_merged(span, region.size_of(span));
}

void Region::append_unrolled(const Span& span) {
  const auto& parts = span.pattern->spans_;
  for (Offset cell = round_down(span.begin, span.period); cell < span.end; cell += span.period) {
    const Offset from = span.begin - cell, to = span.end - cell;
    for (auto part = first_ending_after(parts.begin(), parts.end(), from);
         part != parts.end() && part->begin < to; ++part) {
      Span piece = part->clipped(std::max(part->begin, from), std::min(part->end, to));
      if (cell != 0) piece = piece.shifted(cell);
      if (from <= part->begin && part->end <= to)
        push_merged(std::move(piece), span.pattern->size_of(*part));
      else
        append(std::move(piece));
    }
  }
}

void Region::append_periodic(ByteRange range, Offset period, Pattern pattern) {
  if (pattern->empty()) return;
  // A pattern that is one span, repeating evenly across the seam, needs no outer period.
  const Span& only = pattern->spans_.front();
  if (pattern->spans_.size() == 1 && (!only.pattern || period % only.period == 0) &&
      only.count(0, period) == pattern->size())
    return append(only.clipped(range.begin, range.end));
  append({range.begin, range.end, period, std::move(pattern)});
}

/// Both spans have the same bounds.
void Region::append_combined(const Span& left, const Span& right, Keep keep) {
  const ByteRange range{left.begin, left.end};
  if (left.period > right.period)
    return append_combined(right, left, {keep.right_only, keep.left_only, keep.both});

  if (left.period == right.period && (!left.pattern || left.pattern->same_spans(*right.pattern))) {
    if (keep.both) append(left);
    return;
  }
  if (right.is_bundle()) {
    if (!left.pattern && keep.left_only == keep.both) {
      if (keep.both) append(left);
      return;
    }
    if (!left.pattern && keep.both) return append(right);
    return append_all(combine(of(left), unrolled(right), keep));
  }
  if (!left.pattern) {
    const bool keeps_gaps = keep.left_only && right.pattern;
    if (keep.both) return append(keeps_gaps ? left : right);
    if (keeps_gaps)
      append_periodic(
          range, right.period,
          combine_patterns(share({0, right.period}), right.pattern, {true, false, false}));
    return;
  }
  if (left.period == right.period)
    return append_periodic(range, left.period, combine_patterns(left.pattern, right.pattern, keep));

  const Offset factor = left.period / std::gcd(left.period, right.period);
  if (factor > range.size() / 2 / right.period)
    return append_all(combine(of(left), unrolled(right), keep));
  const Offset common = factor * right.period;
  append_periodic(range, common,
                  combine_patterns(share(of(left.clipped(0, common))),
                                   share(of(right.clipped(0, common))), keep));
}

/// Both are solid.
Region Region::combine_ranges(ByteRange left, ByteRange right, Keep keep) {
  if (right.begin < left.begin)
    return combine_ranges(right, left, {keep.right_only, keep.left_only, keep.both});
  Region result;
  if (keep.left_only) result.append({left.begin, std::min(left.end, right.begin)});
  if (keep.both) result.append({right.begin, std::min(left.end, right.end)});
  if (keep.left_only) result.append({right.end, left.end});
  if (keep.right_only) result.append({std::max(left.end, right.begin), right.end});
  return result;
}

Region Region::combine(const Region& left, const Region& right, Keep keep) {
  if (left.is_range() && right.is_range()) return combine_ranges(left.hull(), right.hull(), keep);
  if (left.same_spans(right)) return keep.both ? left : Region();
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
      const Offset from = std::min(a_begin, b_begin);
      at = std::min(at, alone.end);
      if (from == alone.begin && at == alone.end)
        result.push_merged(alone, (left_first ? left : right).size_of(alone));
      else
        result.append(alone.clipped(from, at));
    }
  }
  return result;
}

Region Region::operator|(const Region& other) const {
  if (other.empty() || encloses(other)) return *this;
  return empty() || other.encloses(*this) ? other : combine(*this, other, {true, true, true});
}

Region Region::operator&(const Region& other) const {
  if (lies_apart_from(other)) return {};
  if (encloses(other)) return other;
  return other.encloses(*this) ? *this : combine(*this, other, {false, false, true});
}

Region Region::operator-(const Region& other) const {
  if (lies_apart_from(other)) return *this;
  return other.encloses(*this) ? Region() : combine(*this, other, {true, false, false});
}

Region& Region::operator|=(Region&& other) {
  return empty() ? *this = std::move(other) : *this |= other;
}

Region& Region::operator|=(const Region& other) {
  if (other.empty() || encloses(other)) return *this;
  if (empty())
    *this = other;
  else if (spans_.back().end <= other.spans_.front().begin)
    append_all(other);
  else if (!same_spans(other))
    *this = *this | other;
  return *this;
}

Region& Region::operator-=(const Region& other) {
  if (!lies_apart_from(other)) *this = *this - other;
  return *this;
}

void Region::append_shifted(const Region& region, Offset distance) {
  for (const Span& span : region.spans_) {
    if (span.is_bundle())
      append_shifted(*span.pattern, distance);
    else
      push_merged(span.shifted(distance));
  }
}

Region Region::shifted(Offset distance) const {
  Region moved;
  moved.append_shifted(*this, distance);
  return moved;
}

} // namespace mekong
