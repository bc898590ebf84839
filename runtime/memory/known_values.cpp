#include "runtime/memory/known_values.h"

#include "runtime/operations/value_runs.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

namespace mekong {
namespace {

/// Up to this many bytes are a setting rather than an index buffer.
constexpr Offset max_setting_bytes = 256;
/// An allocation up to this size is fetched once for all questions.
constexpr Offset max_mirror_bytes = 66 << 10;
/// Stays in a core's cache between being fetched and being scanned.
constexpr Offset chunk_bytes = 512 << 10;
/// Waiting for the devices counts as scanning this much. One version may cost a fixed allowance,
/// which covers each part of a launch on many devices, and some passes over its allocation.
constexpr Offset stall_cost = 64 << 10, scan_allowance = 1024 * stall_cost, max_passes = 16;
constexpr std::size_t max_answers = 1 << 14;
/// Answers that served so many launches have paid for their scan.
constexpr std::uint64_t launches_to_pay = 8;
/// Vital answers that change in so many versions in a row cost more in plans than they save.
constexpr unsigned max_surprises = 8;

constexpr long long highest_value = std::numeric_limits<long long>::max();

/// Where the runs are few even so, gaps are kept that are this many times narrower than cheap ones.
/// Parts whose values interleave then share little.
constexpr std::uint64_t refinement = 8;

/// Sorts runs, and joins those between which no gap counts.
void join(std::vector<ValueRun>& runs) {
  if (runs.empty()) return;
  std::ranges::sort(runs, {}, &ValueRun::first);
  const long long highest = std::ranges::max(runs, {}, &ValueRun::last).last;
  const std::uint64_t gap = widest_cheap_gap(distance(runs[0].first, highest));
  close_gaps(runs, gap / refinement);
  if (runs.size() > max_value_runs) close_gaps(runs, gap);
}

std::vector<ValueRun> runs_of(const ValueRange& range) {
  return range.runs.empty() ? std::vector<ValueRun>{{range.lowest, range.highest}} : range.runs;
}

ValueRange range_of_runs(std::vector<ValueRun> runs) {
  ValueRange range{runs.front().first, runs.back().last};
  if (runs.size() > 1) range.runs = std::move(runs);
  return range;
}

/// Bounds that hold what was `found`, and that are the `earlier` ones if those nearly fit.
ValueRange extended(const ValueRange& earlier, const ValueRange& found, const Integers& integers) {
  const std::uint64_t span = distance(found.lowest, found.highest), margin = span / 8;
  if (distance(std::min(earlier.lowest, found.lowest), std::max(earlier.highest, found.highest)) /
          2 >
      span)
    return found;
  const unsigned value_bits = std::min(8 * integers.width - integers.is_signed, 63U);
  const long long limit = highest_value >> (63 - value_bits);
  const std::vector<ValueRun> known = runs_of(earlier);
  std::vector<ValueRun> runs = known;
  for (ValueRun run : runs_of(found)) {
    if (std::ranges::any_of(known, [&](ValueRun around) {
          return around.first <= run.first && run.last <= around.last;
        }))
      continue;
    // The next values are likely to lie near these, and on the same side of zero.
    if (run.first > 0)
      run.first -= static_cast<long long>(std::min(margin, distance(0, run.first)));
    if (run.last >= 0)
      run.last += static_cast<long long>(std::min(margin, distance(run.last, limit)));
    runs.push_back(run);
  }
  if (runs.size() == known.size()) return earlier;
  join(runs);
  return range_of_runs(std::move(runs));
}

using Stretches = std::vector<std::span<const std::byte>>;

template <class Integer, class Visit>
void for_each_value(const Stretches& stretches, Visit visit) {
  for (const std::span<const std::byte> bytes : stretches)
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(Integer)) {
      Integer value = 0;
      std::memcpy(&value, &bytes[at], sizeof value);
      visit(value);
    }
}

/// Adds the values in `stretches` to `runs`. False if one does not fit.
template <class Integer>
bool include_as(std::vector<ValueRun>& runs, const Stretches& stretches) {
  Integer lowest = std::numeric_limits<Integer>::max();
  Integer highest = std::numeric_limits<Integer>::min();
  for_each_value<Integer>(stretches, [&](Integer value) {
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
  });
  if (std::cmp_greater(highest, highest_value)) return false;
  if (lowest > highest) return true;

  // No gap that counts fits within a bucket.
  const std::uint64_t span = distance(lowest, highest);
  const int shift = std::bit_width(widest_cheap_gap(span) / refinement) - 1;
  std::vector<std::array<Integer, 2>> buckets((span >> shift) + 1, {highest, lowest});
  for_each_value<Integer>(stretches, [&](Integer value) {
    auto& [first, last] = buckets[distance(lowest, value) >> shift];
    first = std::min(first, value);
    last = std::max(last, value);
  });
  for (const auto& [first, last] : buckets)
    if (first <= last)
      runs.push_back({static_cast<long long>(first), static_cast<long long>(last)});
  join(runs);
  return true;
}

bool include(std::vector<ValueRun>& runs, const Stretches& stretches, const Integers& integers) {
  const auto as = [&]<class Signed>(Signed) {
    return integers.is_signed ? include_as<Signed>(runs, stretches)
                              : include_as<std::make_unsigned_t<Signed>>(runs, stretches);
  };
  if (integers.width == 1) return as(std::int8_t{});
  if (integers.width == 2) return as(std::int16_t{});
  return integers.width == 4 ? as(std::int32_t{}) : as(std::int64_t{});
}

} // namespace

void KnownValues::note_write(const Region& bytes, Writer writer) {
  if (bytes.empty()) return;
  mirror_.clear();
  if (watched_.empty()) return;
  const Region changed = watched_ & bytes;
  if (changed.empty()) return;
  computed_ = writer == Writer::kernel ? computed_ | changed : computed_ - changed;
  const auto is_stale = [&](const auto& answer) {
    return !(answer.second.integers.bytes & changed).empty();
  };
  // Data that changes soon after a scan must stay put for longer before the next one.
  if (std::erase_if(answers_, is_stale) > 0) {
    patience_ =
        launches_ >= patience_ + launches_to_pay ? 0 : 2 * std::min(patience_, launches_) + 1;
    surprises_ = std::exchange(is_surprising_, false) ? std::min(surprises_ + 1, max_surprises) : 0;
  }
  ++version_;
  scan_cost_ = 0;
  launches_ = 0;
}

bool KnownValues::is_worth_scanning(const Integers& integers, ByteRange allocation) const {
  if (integers.bytes.size() <= max_setting_bytes && (integers.bytes & computed_).empty())
    return true;
  const bool is_due = launches_ > patience_ || (integers.are_vital && surprises_ < max_surprises);
  return is_due && answers_.size() < max_answers &&
         scan_cost_ < scan_allowance + max_passes * allocation.size();
}

std::optional<ValueRange> KnownValues::scan(const Integers& integers, ByteRange allocation,
                                            const Download& download,
                                            const ScanInPlace& scan_in_place) {
  const auto fetch = [&](ByteRange bytes, std::vector<std::byte>& target) {
    // It is left empty if the download fails.
    std::vector<std::byte> fetched = std::exchange(target, {});
    fetched.resize(bytes.size());
    download(bytes, fetched.data());
    target = std::move(fetched);
    scan_cost_ += stall_cost + bytes.size();
  };
  const bool mirrors = allocation.size() <= max_mirror_bytes;
  if (mirrors && mirror_.empty()) fetch(allocation, mirror_);

  std::vector<ValueRun> runs;
  bool fits = true;
  const Offset width = integers.width;
  std::vector<std::byte> chunk;
  Region rest = scan_in_place && !mirrors ? scan_in_place(integers, runs) : integers.bytes;
  if (!runs.empty()) scan_cost_ += stall_cost;
  join(runs);
  while (fits && !rest.empty()) {
    const Offset begin = round_down(rest.hull().begin, width);
    const Region part = rest & Region(begin, begin + chunk_bytes);
    rest -= part;
    const ByteRange window =
        mirrors ? allocation
                : ByteRange{begin, std::min(round_up(part.hull().end, width), allocation.end)};
    if (!mirrors) fetch(window, chunk);
    const std::span<const std::byte> contents = mirrors ? mirror_ : chunk;
    Stretches stretches;
    part.for_each_run([&](ByteRange run) {
      // An element that is cut off by the end of the allocation cannot be read.
      const Offset first = round_down(run.begin, width);
      const Offset end = std::min(round_up(run.end, width), round_down(window.end, width));
      if (first < end) stretches.push_back(contents.subspan(first - window.begin, end - first));
    });
    fits = include(runs, stretches, integers);
  }
  if (!fits || runs.empty()) return std::nullopt;
  return range_of_runs(std::move(runs));
}

KnownValues::Answers::iterator KnownValues::find(Answers& answers, const Integers& integers) {
  const auto [first, end] = answers.equal_range(integers.bytes.hull().begin);
  const auto known = std::find_if(
      first, end, [&](const auto& answer) { return answer.second.integers == integers; });
  return known == end ? answers.end() : known;
}

/// Plans hold for as long as their answers do, so a list that is drawn anew for each step, such as
/// a batch of labels, soon gets one answer that fits every draw.
ValueRange KnownValues::steadied(const Integers& integers, ValueRange found) {
  const auto latest = find(vital_answers_, integers);
  if (latest == vital_answers_.end()) {
    if (vital_answers_.size() == max_answers) vital_answers_.clear();
    vital_answers_.emplace(integers.bytes.hull().begin, Answer{integers, found});
    return found;
  }
  std::optional<ValueRange>& range = latest->second.range;
  // A setting is of use only if it is exact.
  if (integers.bytes.size() > max_setting_bytes) found = extended(*range, found, integers);
  is_surprising_ |= std::exchange(range, found) != found;
  return found;
}

std::optional<ValueRange> KnownValues::range_of(const Integers& integers, ByteRange allocation,
                                                std::uint64_t launch, const Download& download,
                                                bool insists, const ScanInPlace& scan_in_place) {
  if (std::exchange(last_launch_, launch) != launch) ++launches_;
  const ByteRange hull = integers.bytes.hull();
  if (const auto known = find(answers_, integers); known != answers_.end())
    return known->second.range;

  watched_ |= Region(hull);
  if (!insists && !is_worth_scanning(integers, allocation)) return std::nullopt;
  std::optional<ValueRange> range = scan(integers, allocation, download, scan_in_place);
  if (range && integers.are_vital) range = steadied(integers, std::move(*range));
  if (answers_.size() < max_answers) answers_.emplace(hull.begin, Answer{integers, range});
  return range;
}

} // namespace mekong
