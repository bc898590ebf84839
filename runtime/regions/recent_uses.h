// What last happened to which bytes of an allocation, in bounded memory.
#pragma once

#include "runtime/regions/region.h"

#include <utility>

namespace mekong {

/// Keeps the latest uses with their bytes. Older ones count as uses of all bytes. `Mark::add` must
/// leave the later of two marks, and `covers(a, b)` say whether adding `b` would leave `a` as it
/// is.
template <class Mark>
class RecentUses {
public:
  RecentUses() = default;
  explicit RecentUses(Mark of_all) : older_(of_all), all_(std::move(of_all)) {}

  /// Covers `mark`, and every use of `bytes`.
  Mark latest(const Region& bytes, Mark mark = {}) const {
    mark.add(older_);
    if (covers(mark, all_)) return mark;
    const ByteRange hull = bytes.hull();
    // The newest first: in a chain of launches it covers the rest, which then need no look.
    for (std::size_t left = uses_.size(), at = oldest_; left > 0; --left) {
      at = (at == 0 ? uses_.size() : at) - 1;
      const Use& use = uses_[at];
      if (use.hull.begin >= hull.end || hull.begin >= use.hull.end || covers(mark, use.mark) ||
          (use.bytes & bytes).empty())
        continue;
      mark.add(use.mark);
      if (covers(mark, all_)) break;
    }
    return mark;
  }

  const Mark& latest() const { return all_; }

  void record(const Region& bytes, Mark mark) {
    if (bytes.empty()) return;
    all_.add(mark);
    Use use{bytes.hull(), bytes, std::move(mark)};
    if (uses_.size() < capacity) return uses_.push_back(std::move(use));
    older_.add(std::exchange(uses_[oldest_], std::move(use)).mark);
    oldest_ = (oldest_ + 1) % capacity;
  }

private:
  static constexpr std::size_t capacity = 64;

  struct Use {
    ByteRange hull;
    Region bytes;
    Mark mark;
  };

  Mark older_{}, all_{};
  std::vector<Use> uses_;
  std::size_t oldest_ = 0;
};

} // namespace mekong
