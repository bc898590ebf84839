// Exact sets of bytes whose cost follows their structure, not their size: a column, a comb or a
// 3-D tile is one span however large the array is.
#pragma once

#include "runtime/regions/box.h"

#include <boost/container/small_vector.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace mekong {

class Region {
public:
  Region() noexcept {} // NOLINT(modernize-use-equals-default): `Region()` would zero the spans.
  Region(ByteRange range) : size_(range.size()) {
    if (range.begin < range.end) spans_.push_back({range.begin, range.end});
  }
  Region(Offset begin, Offset end) : Region(ByteRange{begin, end}) {}
  explicit Region(const Box& box);

  // Planning copies and moves many regions of one span or none, for which Boost's ways are long.
  Region(const Region& other) { assign(other); }
  Region(Region&& other) noexcept { assign(std::move(other)); }
  Region& operator=(const Region& other) {
    if (this != &other) assign(other);
    return *this;
  }
  Region& operator=(Region&& other) noexcept {
    if (this != &other) assign(std::move(other));
    return *this;
  }

  /// The ranges may overlap and come in any order.
  static Region union_of(std::vector<ByteRange> ranges);
  static Region union_of(std::vector<Region> regions);

  bool empty() const { return spans_.empty(); }
  Offset size() const { return empty() ? 0 : size_; }
  ByteRange hull() const {
    return empty() ? ByteRange{} : ByteRange{spans_.front().begin, spans_.back().end};
  }
  bool contains(ByteRange range) const {
    return rank(range.end) - rank(range.begin) == range.size();
  }
  /// How many spans describe it. A bundle, which copies share, counts as one.
  std::size_t complexity() const;

  Region operator|(const Region& other) const;
  Region operator&(const Region& other) const;
  Region operator-(const Region& other) const;
  Region& operator|=(const Region& other);
  Region& operator|=(Region&& other);
  Region& operator-=(const Region& other);
  /// Whether both hold the same bytes.
  bool operator==(const Region& other) const;

  /// Packs many spans into bundles, which copies share and operations open only where they must.
  void bundle();

  Region shifted(Offset distance) const;
  /// The union of `count` copies, `stride` (positive) apart. Nothing, if the copies interleave so
  /// irregularly that more than `max_complexity` spans are needed.
  std::optional<Region> repeated(Offset count, Offset stride, std::size_t max_complexity) const;
  /// With the gaps closed that have at most `share` of the bytes on either side.
  Region without_gaps(double share) const;
  /// Every aligned page that it touches.
  Region rounded_to(Offset page) const;

  /// Visits disjoint runs in ascending order.
  void for_each_run(const std::function<void(ByteRange)>& visit) const;
  /// Few disjoint boxes that cover it exactly.
  std::vector<Box> boxes() const;
  std::string to_string() const;

private:
  using Pattern = std::shared_ptr<const Region>;

  static constexpr std::size_t inline_spans = 2;
  /// A span with this period never repeats: it is a bundle, whose pattern is some other spans.
  static constexpr Offset bundle_period = Offset{1} << 61;

  /// The bytes x in [begin, end) for which `x mod period` is in `pattern`, or all of them if there
  /// is no pattern. Anchoring patterns at 0 makes clipping free, and aligns equal periods.
  struct Span {
    Offset begin = 0, end = 0;
    Offset period = 0;
    Pattern pattern;
    Offset before = 0; ///< Bytes in all earlier spans of the region.

    Span clipped(Offset from, Offset to) const { return {from, to, period, pattern}; }
    bool is_bundle() const { return period == bundle_period; }
    unsigned height() const { return is_bundle() ? pattern->height_ : 0; }
    Span shifted(Offset distance) const; ///< Not for a bundle.
    /// Numbers the bytes of the endless repetition: the number of the first at or after `at`.
    Offset rank(Offset at) const;
    /// The first byte of that repetition at or after `at`, and the end of the last one before it.
    Offset begin_from(Offset at) const;
    Offset end_before(Offset at) const;
    Offset count(Offset from, Offset to) const {
      return !pattern || from == to ? to - from : rank(to) - rank(from);
    }
    /// Moves the ends of a span with a pattern onto bytes of it. False if there are none.
    bool trim();
    bool absorbs(const Span& neighbour) const;
  };

  /// Which bytes a set operation keeps.
  struct Keep {
    bool left_only, right_only, both;
    bool operator==(const Keep&) const = default;
  };

  template <class Other>
  void assign(Other&& other) {
    size_ = other.size_;
    height_ = other.height_;
    if (other.spans_.size() > inline_spans) {
      spans_ = std::forward<Other>(other).spans_;
      return;
    }
    spans_.clear();
    for (auto& span : other.spans_) spans_.emplace_back(std::move(span));
    if constexpr (!std::is_reference_v<Other>) other.spans_.clear();
  }

  static Region combine(const Region& left, const Region& right, Keep keep);
  static Pattern share(Region pattern);
  static Pattern combine_patterns(const Pattern& left, const Pattern& right, Keep keep);
  static Region combine_ranges(ByteRange left, ByteRange right, Keep keep);
  static Region of(const Span& span);
  static Region unrolled(const Span& span);

  /// These add bytes that lie beyond all present ones.
  void append(Span span);
  void append_all(const Region& region);
  void append_unrolled(const Span& span);
  void append_periodic(ByteRange range, Offset period, Pattern pattern);
  void append_combined(const Span& left, const Span& right, Keep keep);
  void append_shifted(const Region& region, Offset distance);
  void push_merged(Span span);
  /// For one whose `size` is known.
  void push_merged(Span span, Offset size);
  void bundle_at(unsigned height);

  Offset rank(Offset at) const;
  bool same_spans(const Region& other) const {
    return this == &other || (size() == other.size() && has_spans_of(other));
  }
  bool has_spans_of(const Region& other) const;
  /// Of one of its own spans.
  Offset size_of(const Span& span) const {
    return (&span == &spans_.back() ? size_ : (&span + 1)->before) - span.before;
  }
  bool is_range() const { return spans_.size() == 1 && !spans_.front().pattern; }
  /// Whether this is one range, with all of `other`, which is not empty, inside it.
  bool encloses(const Region& other) const {
    return is_range() && spans_.front().begin <= other.spans_.front().begin &&
           other.spans_.back().end <= spans_.front().end;
  }
  bool lies_apart_from(const Region& other) const {
    return empty() || other.empty() || spans_.back().end <= other.spans_.front().begin ||
           other.spans_.back().end <= spans_.front().begin;
  }

  /// Ascending and never interleaved. Each begins and ends with a byte of the set.
  boost::container::small_vector<Span, inline_spans> spans_;
  Offset size_ = 0;     ///< Unless it is empty.
  unsigned height_ = 0; ///< In a bundle: one more than the highest of its spans.
};

} // namespace mekong
