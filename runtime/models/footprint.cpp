#include "runtime/models/outlining_sink.h"

#include <mekong/footprint.h>

namespace mekong {

Footprint::Footprint(const FootprintQuery& query, FootprintSink& sink, unsigned accesses) noexcept
    : LaunchValues(query), sink_(sink), accesses_(accesses) {}

Footprint::~Footprint() {
  for (unsigned access = 0; overflowed() && access < accesses_; ++access) anywhere(access);
}

bool Footprint::look_up_range(unsigned access) {
  if (range_access_ != access) range_known_ = sink_.value_range(access, lowest_, highest_);
  range_access_ = access;
  return range_known_;
}

Index Footprint::lowest_read(unsigned access, Index otherwise) {
  return look_up_range(access) ? lowest_ : otherwise;
}

Index Footprint::highest_read(unsigned access, Index otherwise) {
  return look_up_range(access) ? highest_ : otherwise;
}

void Footprint::assume(Index lowest, Index highest) noexcept {
  begin(checking);
  assumed_lowest_ = lowest;
  assumed_highest_ = highest;
}

bool Footprint::holds() const noexcept { return !stopped_; }

void Footprint::begin(unsigned access) noexcept {
  access_ = access;
  steps_ = 0;
  stopped_ = certain_ = false;
}

void Footprint::anywhere(unsigned access) { sink_.touch_anywhere(access); }

void Footprint::must_write(bool certain) noexcept { certain_ = certain; }

void Footprint::stop() {
  stopped_ = true;
  if (access_ != checking) anywhere(access_);
}

bool Footprint::proceed() {
  constexpr unsigned max_steps = 1U << 20;
  if (!stopped_ && ++steps_ > max_steps) stop();
  return !stopped_;
}

bool Footprint::outlines(Index rows, Index top_first, Index top_end, Index bottom_first,
                         Index bottom_end) {
  constexpr Index few_rows = 4;
  if (rows <= few_rows || access_ == checking) return false;
  // The rows must fill half of it, which those of a slanted band do not.
  const Index width = maximum(top_end, bottom_end) - minimum(top_first, bottom_first);
  if (top_end - top_first + bottom_end - bottom_first < width) return false;
  auto* const sink = dynamic_cast<OutliningSink*>(&sink_);
  if (!sink || !sink->takes_outline(access_)) return false;
  certain_ = false;
  return true;
}

void Footprint::visit(Index offset, const Run* runs, unsigned rank) {
  if (stopped_) return;
  for (unsigned d = 0; d < rank; ++d)
    if (runs[d].count < 1) return;

  Repeat repeats[FootprintSink::max_rank];
  unsigned used = 0;
  Index lowest = offset, highest = offset;
  for (unsigned d = 0; d < rank; ++d) {
    if (runs[d].count == 1 || runs[d].stride == 0) continue;
    if (!small(runs[d].count) || !small(runs[d].stride)) return stop();
    const Repeat repeat{static_cast<long long>(runs[d].count),
                        static_cast<long long>(runs[d].stride)};
    (repeat.stride < 0 ? lowest : highest) += Index(repeat.count - 1) * repeat.stride;
    repeats[used++] = repeat;
  }
  if (access_ == checking) {
    if (lowest < assumed_lowest_ || highest > assumed_highest_) stop();
  } else if (!small(lowest) || !small(highest) ||
             !sink_.touch(access_, certain_ && !overflowed(), static_cast<long long>(offset),
                          repeats, used)) {
    stop();
  }
}

} // namespace mekong
