// Exact sets of bytes whose cost follows their structure, not their size: a column, a comb or a
// 3-D tile is one span however large the array is.
#pragma once

#include "runtime/regions/box.h"

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace mekong {

class Region {
public:
  Region() = default;
  Region(ByteRange range);
  Region(Offset begin, Offset end) : Region(ByteRange{begin, end}) {}
  explicit Region(const Box& box);

  /// The ranges may overlap and come in any order.
  static Region union_of(std::vector<ByteRange> ranges);
  static Region union_of(std::vector<Region> regions);

  bool empty() const { return spans_.empty(); }
  Offset size() const;
  ByteRange hull() const;
  bool contains(ByteRange range) const {
    return rank(range.end) - rank(range.begin) == range.size();
  }
  /// How many spans describe it.
  std::size_t complexity() const;

  Region operator|(const Region& other) const;
  Region operator&(const Region& other) const;
  Region operator-(const Region& other) const;
  Region& operator|=(const Region& other);
  Region& operator-=(const Region& other);
  /// Whether both hold the same bytes.
  bool operator==(const Region& other) const;

  Region shifted(Offset distance) const;
  /// The union of `count` copies, `stride` (positive) apart. Nothing, if the copies interleave so
  /// irregularly that more than `max_complexity` spans are needed.
  std::optional<Region> repeated(Offset count, Offset stride, std::size_t max_complexity) const;
  /// Every aligned page that it touches.
  Region rounded_to(Offset page) const;

  /// Visits disjoint runs in ascending order.
  void for_each_run(const std::function<void(ByteRange)>& visit) const;
  /// Few disjoint boxes that cover it exactly.
  std::vector<Box> boxes() const;
  std::string to_string() const;

private:
  /// The bytes x in [begin, end) for which `x mod period` is in `pattern`, or all of them if there
  /// is no pattern. Anchoring patterns at 0 makes clipping free, and aligns equal periods.
  struct Span {
    Offset begin = 0, end = 0;
    Offset period = 0;
    std::shared_ptr<const Region> pattern;
    Offset before = 0; ///< Bytes in all earlier spans of the region.

    Span clipped(Offset from, Offset to) const { return {from, to, period, pattern}; }
    Span shifted(Offset distance) const;
    /// Numbers the bytes of the endless repetition: the number of the first at or after `at`.
    Offset rank(Offset at) const;
    Offset byte_at_rank(Offset rank) const;
    Offset count(Offset from, Offset to) const { return rank(to) - rank(from); }
    bool absorbs(const Span& neighbour) const;
  };

  /// Which bytes a set operation keeps.
  struct Keep {
    bool left_only, right_only, both;
  };

  static Region combine(const Region& left, const Region& right, Keep keep);
  static Region of(const Span& span);
  static Region unrolled(const Span& span);

  /// These add bytes that lie beyond all present ones.
  void append(Span span);
  void append_all(const Region& region);
  void append_unrolled(const Span& span);
  void append_periodic(ByteRange range, Offset period, Region pattern);
  void append_combined(const Span& left, const Span& right, Keep keep);
  void push_merged(Span span);

  Offset rank(Offset at) const;
  Offset byte_at_rank(Offset rank) const;
  bool same_spans(const Region& other) const;

  /// Ascending and never interleaved. Each begins and ends with a byte of the set.
  std::vector<Span> spans_;
};

} // namespace mekong
