#include "runtime/models/outlining_sink.h"
#include "runtime/models/run_sink.h"

#include <mekong/bytecode.h>
#include <mekong/footprint.h>

#include <algorithm>
#include <utility>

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

bool Footprint::look_up_run(unsigned access, unsigned run, long long& first, long long& last) {
  auto* const sink = dynamic_cast<RunSink*>(&sink_);
  return sink && sink->value_run(access, run, first, last);
}

bool Footprint::has_run(unsigned access, unsigned run) {
  long long first = 0, last = 0;
  return run == 0 || (!stopped_ && look_up_run(access, run, first, last));
}

Index Footprint::first_of_run(unsigned access, Index otherwise, unsigned run) {
  long long first = 0, last = 0;
  return look_up_run(access, run, first, last) ? first : otherwise;
}

Index Footprint::last_of_run(unsigned access, Index otherwise, unsigned run) {
  long long first = 0, last = 0;
  return look_up_run(access, run, first, last) ? last : otherwise;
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
  constexpr unsigned max_steps = 1U << 20, max_steps_with_box = 1U << 11;
  if (stopped_ || gave_up_) return false;
  gave_up_ = has_box_ && steps_ >= max_steps_with_box;
  if (!gave_up_ && ++steps_ > max_steps) stop();
  return !stopped_ && !gave_up_;
}

bool Footprint::tries_box() { return tries_box_ = access_ == checking && !stopped_; }

bool Footprint::scans() {
  if (std::exchange(tries_box_, false)) return std::exchange(stopped_, false);
  auto* const sink = dynamic_cast<OutliningSink*>(&sink_);
  has_box_ = !stopped_ && sink && sink->takes_box(access_);
  return !stopped_;
}

bool Footprint::needs_box() {
  has_box_ = false;
  certain_ &= !gave_up_;
  return std::exchange(gave_up_, false);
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
    if (!small(runs[d].count) || !small(runs[d].stride) || used == FootprintSink::max_rank)
      return stop();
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

/// A range of the number is a few boxes: the rest of a row, the rest of a plane's rows, whole
/// planes, whole rows, and the start of a row. Each has the lower digits in full.
void Footprint::visit_digits(Index offset, const Run* runs, unsigned rank, Index first,
                             const Quotient* quotients, unsigned count) {
  if (std::any_of(runs, runs + rank, [](const Run& run) { return run.count < 1; })) return;
  const Run number = runs[rank - 1];
  if (!small(first) || !small(number.count) || !small(number.stride)) return stop();

  // What each digit is worth, and how far it moves the offset.
  Quotient digits[max_subscripts] = {{1, number.stride}};
  for (unsigned k = 0; k < count; ++k) {
    const auto [divisor, stride] = quotients[k];
    const Index radix = quotient(divisor, digits[k].divisor);
    if (!small(divisor) || !small(stride) || radix < 1 || radix * digits[k].divisor != divisor)
      return stop();
    digits[k + 1] = {divisor, radix * digits[k].stride + stride};
    if (!small(digits[k + 1].stride)) return stop();
  }

  Run box[max_subscripts];
  Run* const own = std::copy(runs, runs + rank - 1, box);
  for (Index at = first, end = first + number.count; at < end;) {
    unsigned top = 0;
    for (; top < count; ++top) {
      const Index worth = digits[top + 1].divisor;
      if (remainder(at, worth) != 0 || at + worth > end) break;
      own[top] = {quotient(worth, digits[top].divisor), digits[top].stride};
    }
    const Index limit = top < count ? minimum(end, round_up(at + 1, digits[top + 1].divisor)) : end;
    own[top] = {quotient(limit - at, digits[top].divisor), digits[top].stride};
    Index start = offset + (at - first) * number.stride;
    for (unsigned k = 0; k < count; ++k)
      start += quotients[k].stride * floor_quotient(at, quotients[k].divisor);
    visit(start, box, rank + top);
    at += own[top].count * digits[top].divisor;
  }
}

} // namespace mekong
