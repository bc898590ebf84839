// Keeps a region that grows by a little at a time, such as the finished rows of a triangle, cheap
// to copy and to change.
#include "runtime/regions/region.h"

#include <algorithm>

namespace mekong {
namespace {

constexpr unsigned spans_per_bundle = 4;

} // namespace

/// Wherever enough spans of this height follow each other, with none higher between them. So a
/// bundle holds at least `spans_per_bundle` to the power of its height, and heights stay small.
void Region::bundle_at(unsigned height) {
  Region result;
  const Span* first = spans_.data();
  const Span* const last = first + spans_.size();
  const auto keep_up_to = [&](const Span* end) {
    for (; first != end; ++first) result.spans_.push_back(Span(*first));
  };
  unsigned count = 0;
  for (const Span& span : spans_) {
    if (span.height() > height) {
      count = 0;
      keep_up_to(&span + 1);
    } else if (span.height() == height && ++count == spans_per_bundle) {
      auto bundle = std::make_shared<Region>();
      bundle->height_ = height + 1;
      Span packed{first->begin, span.end, bundle_period, bundle, first->before};
      for (; first != &span + 1; ++first) {
        bundle->spans_.push_back(Span(*first));
        bundle->spans_.back().before -= packed.before;
      }
      bundle->size_ = (first == last ? size_ : first->before) - packed.before;
      result.spans_.push_back(std::move(packed));
      count = 0;
    }
  }
  keep_up_to(last);
  spans_ = std::move(result.spans_);
}

void Region::bundle() {
  constexpr std::size_t few = 12;
  if (spans_.size() <= few || hull().begin < 0 || hull().end > bundle_period) return;
  for (unsigned height = 0, highest = 0; height <= highest; ++height) {
    const auto has_height = [&](const Span& span) { return span.height() == height; };
    if (std::ranges::count_if(spans_, has_height) >= spans_per_bundle) bundle_at(height);
    for (const Span& span : spans_) highest = std::max(highest, span.height());
  }
}

} // namespace mekong
