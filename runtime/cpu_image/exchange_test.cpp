// Each variable of an access gets an interval, which its guards narrow. If two accesses may then
// meet, their threads are halved until they cannot, or until two threads of one warp are left.
#include "runtime/cpu_image/exchange_test.h"

#include "runtime/cpu_image/allocation_map.h"
#include "runtime/cpu_image/image_format.h"

#include <algorithm>
#include <numeric>

namespace mekong::cpu {
namespace {

using format::first_block_variable;
using format::first_thread_variable;
using format::Guard;
using Shape = std::array<unsigned, 3>;

/// Holds any sum of products of a coefficient and a variable.
__extension__ using Wide = __int128;

/// Beyond what any index reaches.
constexpr Wide unbounded = Wide{1} << 48;
/// After this many halvings, or with more candidates for one variable, the answer is "maybe".
constexpr unsigned max_halvings = 1 << 15, max_candidates = 4;
constexpr std::size_t kept_answers = 16;
/// Each allocation has this much padding, so pointers into two are further apart.
constexpr std::uint64_t padding_bytes = 512;

struct Interval {
  Wide low, high;

  bool is_empty() const { return low > high; }
  bool holds_zero() const { return low <= 0 && high >= 0; }
  Interval operator&(Interval other) const {
    return {std::max(low, other.low), std::min(high, other.high)};
  }
  Interval operator+(Interval other) const { return {low + other.low, high + other.high}; }
  Interval operator-(Interval other) const { return {low - other.high, high - other.low}; }
  Interval operator*(Wide factor) const {
    return {std::min(low * factor, high * factor), std::max(low * factor, high * factor)};
  }
};

using Box = std::vector<Interval>;        ///< By variable.
using Linear = std::vector<std::int64_t>; ///< The coefficient of each variable.

/// The numbers that a positive `stride` takes into `range`.
Interval quotients(Interval range, Wide stride) {
  const auto floor = [&](Wide value) { return value / stride - (value % stride < 0 ? 1 : 0); };
  return {-floor(-range.low), floor(range.high)};
}

struct Multiples {
  std::uint64_t stride;
  Interval count;
  bool skips_zero;
};

/// Whether one of each kind may add up to something in `target`. The strides are descending.
bool may_add_up(std::span<const Multiples> kinds, Interval target) {
  if (kinds.empty()) return target.holds_zero();
  const Multiples& largest = kinds.front();
  Interval rest{0, 0};
  std::uint64_t divisor = largest.stride;
  for (const Multiples& smaller : kinds.subspan(1)) {
    rest = rest + smaller.count * smaller.stride;
    divisor = std::gcd(divisor, smaller.stride);
  }
  if (quotients(target, divisor).is_empty()) return false;
  const Interval counts = quotients(target - rest, largest.stride) & largest.count;
  if (counts.high - counts.low >= max_candidates) return true;
  for (Wide count = counts.low; count <= counts.high; ++count)
    if ((count != 0 || !largest.skips_zero) &&
        may_add_up(kinds.subspan(1), target - Interval{count, count} * largest.stride))
      return true;
  return false;
}

template <class Entry>
std::span<const Entry> part_of(format::List<Entry> list, format::Slice slice) {
  return {list.entries + slice.first, slice.count};
}

/// An access in one launch.
class BoundAccess {
public:
  BoundAccess(const format::ExchangeTest& test, const format::GuardedAccess& access,
              std::span<const std::int64_t> constants)
      : bytes(access.bytes) {
    bool has_negative_constant = false;
    const auto evaluate = [&](format::Slice terms) {
      Linear sum(test.variables.count);
      has_negative_constant = false;
      for (const format::Term& term : part_of(test.terms, terms)) {
        std::uint64_t product = term.factor;
        for (const std::uint32_t index : std::span(term.constants, term.constant_count)) {
          product *= constants[index];
          has_negative_constant |= constants[index] < 0;
        }
        sum[term.variable] = static_cast<std::int64_t>(sum[term.variable] + product);
      }
      return sum;
    };
    address = evaluate(access.address);
    for (const Guard& guard : part_of(test.guards, access.guards))
      if (Linear sum = evaluate(guard.terms); !guard.is_unsigned || !has_negative_constant)
        guards_.emplace_back(&guard, std::move(sum));
  }

  /// Drops values for which the access is not made. False if none is left.
  bool narrow(Box& box) const {
    // What one guard finds out helps the others.
    for (int round = 0; round < 2; ++round)
      for (const auto& [guard, sum] : guards_)
        if (!narrow(box, *guard, sum)) return false;
    return true;
  }

  Linear address;
  std::uint32_t bytes;

private:
  static bool narrow(Box& box, const Guard& guard, const Linear& sum) {
    Interval all{0, 0};
    for (std::size_t index = 0; index < sum.size(); ++index) all = all + box[index] * sum[index];
    if (guard.kind == Guard::not_zero) return all.low != 0 || all.high != 0;
    const bool repeats = guard.kind == Guard::repeats_loop;
    if (all.high < 0 && !repeats) return false;
    for (std::size_t index = 0; index < sum.size(); ++index) {
      if (sum[index] == 0 || (repeats && (index != guard.counter || sum[index] > 0))) continue;
      // How far it may be from the end at which the sum is largest.
      const Wide slack =
          all.high < 0 ? -1 : all.high / (Wide{sum[index]} * (sum[index] < 0 ? -1 : 1));
      Interval& value = box[index];
      if (sum[index] > 0)
        value.low = std::max(value.low, value.high - slack);
      else
        value.high = std::min(value.high, value.low + slack);
      if (repeats) value.high = std::max(value.high, value.low);
    }
    return true;
  }

  std::vector<std::pair<const Guard*, Linear>> guards_;
};

/// How far two threads of one warp can be apart along each axis.
Shape reach_of_warp(Shape block) {
  const unsigned threads = block[0] * block[1] * block[2];
  Shape reach{};
  for (unsigned axis = 0, step = 1; axis < 3 && step % format::warp_size != 0; ++axis) {
    const unsigned run = step * block[axis];
    // A warp that runs over the end of a row holds both ends of the axis.
    reach[axis] = block[axis] - 1;
    if (run == threads || run % format::warp_size == 0)
      reach[axis] =
          std::min(reach[axis], format::warp_size % step == 0 ? format::warp_size / step - 1
                                                              : format::warp_size / step + 1);
    step = run;
  }
  return reach;
}

class Search {
public:
  Search(const format::ExchangeTest& test, const format::AccessPair& pair, Shape block,
         std::span<const std::int64_t> constants)
      : variables_(test.variables.entries, test.variables.count),
        earlier_(test, test.accesses.entries[pair.earlier], constants),
        later_(test, test.accesses.entries[pair.later], constants),
        across_turns_(pair.across_turns != 0), block_(block), reach_(reach_of_warp(block)) {}

  /// Whether two threads of one warp, one from each box, may touch the same bytes.
  bool finds_exchange(Box first, Box second) {
    if (!earlier_.narrow(first) || !later_.narrow(second) ||
        (warps_of(first) & warps_of(second)).is_empty() || !may_meet(first, second))
      return false;
    Interval* widest = &first[first_thread_variable];
    for (Box* box : {&first, &second})
      for (Interval& index : std::span(*box).subspan(first_thread_variable, 3))
        if (index.high - index.low > widest->high - widest->low) widest = &index;
    const auto [low, high] = *widest;
    if (low == high || ++halvings_ > max_halvings) return true;
    *widest = {low, (low + high) / 2};
    if (finds_exchange(first, second)) return true;
    *widest = {(low + high) / 2 + 1, high};
    return finds_exchange(std::move(first), std::move(second));
  }

private:
  using Offsets = std::array<Interval, 3>; ///< Between the two threads' indices.

  Interval warps_of(const Box& box) const {
    Interval rank{0, 0};
    for (const unsigned axis : {2, 1, 0})
      rank = rank * block_[axis] + box[first_thread_variable + axis];
    return {rank.low / format::warp_size, rank.high / format::warp_size};
  }

  /// The threads differ, so there is a last axis along which they do.
  bool may_meet(const Box& first, const Box& second) const {
    Offsets offsets{};
    for (const unsigned axis : {0, 1, 2})
      offsets[axis] = (first[first_thread_variable + axis] - second[first_thread_variable + axis]) &
                      Interval{-Wide{reach_[axis]}, reach_[axis]};
    if (std::ranges::any_of(offsets, &Interval::is_empty)) return false;
    for (const unsigned axis : {2, 1, 0}) {
      const Interval all = offsets[axis];
      for (const Interval side : {Interval{-unbounded, -1}, Interval{1, unbounded}}) {
        offsets[axis] = all & side;
        if (!offsets[axis].is_empty() && may_meet(first, second, offsets)) return true;
      }
      if (!all.holds_zero()) return false;
      offsets[axis] = {0, 0};
    }
    return false;
  }

  bool may_meet(const Box& first, const Box& second, const Offsets& offsets) const {
    std::vector<Multiples> kinds;
    Interval target{1 - Wide{earlier_.bytes}, Wide{later_.bytes} - 1};
    const auto add = [&](Wide coefficient, Interval count, bool skips_zero = false) {
      if (count.low == count.high && !skips_zero) target = target - count * coefficient;
      if (coefficient == 0 || (count.low == count.high && !skips_zero)) return;
      const int sign = coefficient < 0 ? -1 : 1;
      const Multiples added{static_cast<std::uint64_t>(coefficient * sign), count * sign,
                            skips_zero};
      const auto same = std::ranges::find(kinds, added.stride, &Multiples::stride);
      if (same == kinds.end()) return kinds.push_back(added);
      *same = {added.stride, same->count + added.count, false};
    };
    for (std::size_t index = 0; index < variables_.size(); ++index) {
      const format::Variable& variable = variables_[index];
      const Wide own = earlier_.address[index], other = later_.address[index];
      const bool has_changed = across_turns_ && variable.changes_in_loop;
      bool is_equal = !variable.varies || variable.distinct_axes != 0, differs = false;
      for (const unsigned axis : {0, 1, 2}) {
        if (!(variable.distinct_axes >> axis & 1)) continue;
        is_equal &= offsets[axis].low == 0 && offsets[axis].high == 0;
        differs |= !offsets[axis].holds_zero();
      }
      if (is_equal && !has_changed) {
        const Interval both = first[index] & second[index];
        if (both.is_empty()) return false;
        add(own - other, both);
      } else if (own != other) {
        add(own, first[index]);
        add(-other, second[index]);
      } else if (index - first_thread_variable < offsets.size()) {
        add(own, offsets[index - first_thread_variable]);
      } else {
        add(own, first[index] - second[index], differs && !has_changed);
      }
    }
    std::ranges::sort(kinds, std::greater(), &Multiples::stride);
    return may_add_up(kinds, target);
  }

  std::span<const format::Variable> variables_;
  BoundAccess earlier_, later_;
  bool across_turns_;
  Shape block_, reach_;
  unsigned halvings_ = 0;
};

bool may_share_allocation(std::uint64_t one, std::uint64_t other, const Launch& launch) {
  if (one == 0 || other == 0) return false;
  if (launch.allocations) {
    const std::uintptr_t first = launch.allocations->find(one),
                         second = launch.allocations->find(other);
    if (first != 0 && second != 0) return first == second;
  }
  return std::max(one, other) - std::min(one, other) <=
         std::max(launch.largest_allocation, padding_bytes);
}

Box all_values(const format::ExchangeTest& test, Shape block, Shape grid) {
  Box box;
  for (const format::Variable& variable : std::span(test.variables.entries, test.variables.count))
    box.push_back({variable.counts_turns ? 0 : -unbounded, unbounded});
  box[format::variable_one] = {1, 1};
  for (const unsigned axis : {0, 1, 2}) {
    box[first_thread_variable + axis] = {0, block[axis] - 1};
    box[first_block_variable + axis] = {0, grid[axis] - 1};
  }
  return box;
}

} // namespace

bool ExchangeTest::may_exchange(const Launch& launch, Shape block,
                                std::span<const std::int64_t> constants) const {
  // Threads that cannot tell themselves apart touch the same bytes.
  const Shape reach = reach_of_warp(block);
  for (const unsigned axis : {1, 2})
    if (reach[axis] > 0 && !(test_.read_axes >> axis & 1)) return true;

  // Only the distances between pointers count, so that swapped arrays find their answer.
  std::vector<const format::PointerPair*> aliases;
  std::vector<std::int64_t> question(constants.begin(), constants.end());
  for (const format::PointerPair& pointers :
       std::span(test_.pointer_pairs.entries, test_.pointer_pairs.count)) {
    const std::uint64_t one = constants[pointers.one], other = constants[pointers.other];
    question[pointers.one] = question[pointers.other] = 0;
    if (pointers.one != pointers.other && !may_share_allocation(one, other, launch)) continue;
    if (pointers.pairs.count == 0) return true;
    aliases.push_back(&pointers);
    question.insert(question.end(), {pointers.pairs.first, static_cast<std::int64_t>(one - other)});
  }
  if (aliases.empty()) return false;
  for (const Shape& shape : {block, launch.grid})
    question.insert(question.end(), shape.begin(), shape.end());

  const std::scoped_lock lock(mutex_);
  for (const auto& [asked, answer] : answers_)
    if (asked == question) return answer;
  const Box everything = all_values(test_, block, launch.grid);
  const bool answer = std::ranges::any_of(aliases, [&](const format::PointerPair* pointers) {
    return std::ranges::any_of(part_of(test_.pairs, pointers->pairs), [&](const auto& pair) {
      return Search(test_, pair, block, constants).finds_exchange(everything, everything);
    });
  });
  if (answers_.size() == kept_answers) answers_.pop_back();
  return answers_.emplace_front(std::move(question), answer).second;
}

} // namespace mekong::cpu
