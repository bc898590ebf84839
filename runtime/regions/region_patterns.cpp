// The rows and planes of a grid have few distinct patterns, which planning combines again and
// again. So equal patterns mostly share one object, and the results for such objects are kept. Both
// tables forget, which costs only time.
#include "runtime/regions/region.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <string_view>

namespace mekong {
namespace {

/// No thread ever waits for it, and neither does the child of a fork. It is never destroyed.
template <class Entry>
class Table {
public:
  static Table& instance() {
    static auto* const table = new Table;
    return *table;
  }

  /// Calls `use` with the entry for a hash, unless another thread is doing so.
  template <class Use>
  void try_at(std::size_t hash, const Use& use) {
    if (is_busy_.test_and_set(std::memory_order_acquire)) return;
    use(entries_[hash % entries_.size()]);
    is_busy_.clear(std::memory_order_release);
  }

private:
  std::atomic_flag is_busy_;
  std::array<Entry, 2048> entries_;
};

template <class... Words>
std::size_t hash_of(Words... words) {
  const std::array values{std::bit_cast<std::uint64_t>(words)...};
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(&values), sizeof values});
}

/// Longer patterns seldom recur, and would make the tables large.
constexpr std::size_t max_kept_spans = 32;

} // namespace

Region::Pattern Region::share(Region pattern) {
  if (pattern.spans_.size() > max_kept_spans) return std::make_shared<Region>(std::move(pattern));
  std::size_t hash = 0;
  for (const Span& span : pattern.spans_)
    hash = hash_of(hash, span.begin, span.end, span.pattern.get());
  Pattern shared;
  Table<Pattern>& table = Table<Pattern>::instance();
  table.try_at(hash, [&](const Pattern& known) {
    if (known && known->same_spans(pattern)) shared = known;
  });
  if (shared) return shared;
  shared = std::make_shared<Region>(std::move(pattern));
  table.try_at(hash, [&](Pattern& known) { known = shared; });
  return shared;
}

Region::Pattern Region::combine_patterns(const Pattern& left, const Pattern& right, Keep keep) {
  struct Entry {
    Pattern left, right, result;
    Keep keep{};
  };
  const std::size_t hash = hash_of(left.get(), right.get(),
                                   Offset{keep.left_only + 2 * keep.right_only + 4 * keep.both});
  Pattern result;
  Table<Entry>& table = Table<Entry>::instance();
  table.try_at(hash, [&](const Entry& known) {
    if (known.left == left && known.right == right && known.keep == keep) result = known.result;
  });
  if (result) return result;
  result = share(combine(*left, *right, keep));
  if (std::max({left->spans_.size(), right->spans_.size(), result->spans_.size()}) <=
      max_kept_spans)
    table.try_at(hash, [&](Entry& known) { known = {left, right, result, keep}; });
  return result;
}

} // namespace mekong
