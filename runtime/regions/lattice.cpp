#include "runtime/regions/lattice.h"

#include <algorithm>
#include <utility>

namespace mekong {
namespace {

constexpr std::size_t max_lattice_complexity = 1 << 14;
/// A loop body may report a few shapes in turn.
constexpr std::size_t max_open_series = 4;

} // namespace

Lattice::Lattice(Offset offset, Offset width, std::span<const Repeat> repeats)
    : offset_(offset), width_(width), repeats_{} {
  for (const Repeat repeat : repeats) insert(repeat);
  fold();
}

void Lattice::repeat(Repeat repeat) {
  insert(repeat);
  fold();
}

void Lattice::insert(Repeat repeat) {
  if (repeat.count == 1 || repeat.stride == 0) return;
  if (repeat.stride < 0) {
    offset_ += (repeat.count - 1) * repeat.stride;
    repeat.stride = -repeat.stride;
  }
  unsigned at = rank_++;
  for (; at > 0 && repeats_[at - 1].stride > repeat.stride; --at) repeats_[at] = repeats_[at - 1];
  repeats_[at] = repeat;
}

/// Folds away each repeat that only lengthens the run, or a finer repeat.
void Lattice::fold() {
  unsigned kept = 0;
  for (unsigned d = 0; d < rank_; ++d) {
    const Repeat outer = repeats_[d];
    if (outer.stride <= width_) {
      width_ += (outer.count - 1) * outer.stride;
      continue;
    }
    Repeat* const end = repeats_.data() + kept;
    Repeat* const inner = std::find_if(repeats_.data(), end, [&](Repeat finer) {
      return outer.stride % finer.stride == 0 && outer.stride / finer.stride <= finer.count;
    });
    if (inner != end)
      inner->count += (outer.count - 1) * (outer.stride / inner->stride);
    else
      repeats_[kept++] = outer;
  }
  rank_ = kept;
}

ByteRange Lattice::hull() const {
  ByteRange hull{offset_, offset_ + width_};
  for (unsigned d = 0; d < rank_; ++d) hull.end += (repeats_[d].count - 1) * repeats_[d].stride;
  return hull;
}

bool Lattice::same_shape(const Lattice& other) const {
  return width_ == other.width_ && rank_ == other.rank_ &&
         std::equal(repeats_.begin(), repeats_.begin() + rank_, other.repeats_.begin(),
                    [](Repeat a, Repeat b) { return a.count == b.count && a.stride == b.stride; });
}

std::optional<Region> Lattice::region() const {
  if (rank_ == 0) return Region(hull());
  std::optional<Region> region =
      Region(offset_, offset_ + width_)
          .repeated(repeats_[0].count, repeats_[0].stride, max_lattice_complexity);
  for (unsigned d = 1; d < rank_ && region; ++d)
    region = region->repeated(repeats_[d].count, repeats_[d].stride, max_lattice_complexity);
  return region;
}

void LatticeUnion::add(const Lattice& lattice) {
  if (!first_) {
    first_ = lattice;
    return;
  }
  if (!std::exchange(has_several_, true)) add(*first_, 0);
  add(lattice, 0);
}

void LatticeUnion::add(const Lattice& lattice, unsigned level) {
  if (level == open_.size()) {
    const ByteRange hull = lattice.hull();
    const ByteRange inside{std::max(hull.begin, bounds_.begin), std::min(hull.end, bounds_.end)};
    if (inside.size() <= 0) return;
    if (!lattice.is_solid()) {
      if (const auto region = lattice.region()) return regions_.push_back(*region & inside);
      exact_ = false;
    }
    return solids_.push_back(inside);
  }

  std::vector<Series>& open = open_[level];
  auto series = std::find_if(open.begin(), open.end(),
                             [&](const Series& s) { return s.first.same_shape(lattice); });
  if (series != open.end()) {
    Repeat& repeat = series->repeat;
    const Offset distance = lattice.offset() - series->first.offset();
    if (repeat.count == 1) repeat.stride = distance;
    if (distance == repeat.count * repeat.stride) {
      ++repeat.count;
      return;
    }
  } else if (open.size() == max_open_series) {
    series = open.begin();
  }
  if (series != open.end()) {
    close(*series, level);
    open.erase(series);
  }
  open.push_back({lattice, {1, 0}});
}

void LatticeUnion::close(Series series, unsigned level) {
  series.first.repeat(series.repeat);
  add(series.first, level + 1);
}

void LatticeUnion::clear() {
  first_.reset();
  has_several_ = false;
  solids_.clear();
  regions_.clear();
  exact_ = true;
}

LatticeUnion::Result LatticeUnion::finish() {
  if (!first_) return {{}, true};
  if (!has_several_) {
    const ByteRange hull = first_->hull();
    if (hull.begin >= bounds_.begin && hull.end <= bounds_.end)
      if (std::optional<Region> region = first_->region()) return {std::move(*region), true};
    add(*first_, open_.size());
  }
  for (unsigned level = 0; level < open_.size(); ++level) {
    for (const Series& series : open_[level]) close(series, level);
    open_[level].clear();
  }
  Region solid = Region::union_of(std::move(solids_));
  if (regions_.empty()) return {std::move(solid), exact_};
  return {solid | Region::union_of(std::move(regions_)), exact_};
}

} // namespace mekong
