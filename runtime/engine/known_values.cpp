#include "runtime/engine/known_values.h"

#include <algorithm>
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

constexpr long long highest_value = std::numeric_limits<long long>::max();

/// Widens `range` to the values in `bytes`. False if one does not fit.
template <class Integer>
bool include_as(ValueRange& range, std::span<const std::byte> bytes) {
  Integer lowest = std::numeric_limits<Integer>::max();
  Integer highest = std::numeric_limits<Integer>::min();
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Integer)) {
    Integer value = 0;
    std::memcpy(&value, &bytes[at], sizeof value);
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
  }
  range = {std::min<long long>(range.lowest, lowest), std::max<long long>(range.highest, highest)};
  return !std::cmp_greater(highest, highest_value);
}

bool include(ValueRange& range, std::span<const std::byte> bytes, const Integers& integers) {
  const auto as = [&]<class Signed>(Signed) {
    return integers.is_signed ? include_as<Signed>(range, bytes)
                              : include_as<std::make_unsigned_t<Signed>>(range, bytes);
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
  if (std::erase_if(answers_, is_stale) > 0)
    patience_ =
        launches_ >= patience_ + launches_to_pay ? 0 : 2 * std::min(patience_, launches_) + 1;
  ++version_;
  scan_cost_ = 0;
  launches_ = 0;
}

bool KnownValues::is_worth_scanning(const Integers& integers, ByteRange allocation) const {
  if (integers.bytes.size() <= max_setting_bytes && (integers.bytes & computed_).empty())
    return true;
  return launches_ > patience_ && answers_.size() < max_answers &&
         scan_cost_ < scan_allowance + max_passes * allocation.size();
}

std::optional<ValueRange> KnownValues::scan(const Integers& integers, ByteRange allocation,
                                            const Download& download) {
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

  ValueRange range{highest_value, -highest_value - 1};
  bool fits = true;
  const Offset width = integers.width;
  std::vector<std::byte> chunk;
  for (Region rest = integers.bytes; fits && !rest.empty();) {
    const Offset begin = round_down(rest.hull().begin, width);
    const Region part = rest & Region(begin, begin + chunk_bytes);
    rest -= part;
    const ByteRange window =
        mirrors ? allocation
                : ByteRange{begin, std::min(round_up(part.hull().end, width), allocation.end)};
    if (!mirrors) fetch(window, chunk);
    const std::span<const std::byte> contents = mirrors ? mirror_ : chunk;
    part.for_each_run([&](ByteRange run) {
      // An element that is cut off by the end of the allocation cannot be read.
      const Offset first = round_down(run.begin, width);
      const Offset end = std::min(round_up(run.end, width), round_down(window.end, width));
      if (first < end)
        fits &= include(range, contents.subspan(first - window.begin, end - first), integers);
    });
  }
  return fits && range.lowest <= range.highest ? std::optional(range) : std::nullopt;
}

std::optional<ValueRange> KnownValues::range_of(const Integers& integers, ByteRange allocation,
                                                std::uint64_t launch, const Download& download,
                                                bool insists) {
  if (std::exchange(last_launch_, launch) != launch) ++launches_;
  const ByteRange hull = integers.bytes.hull();
  for (auto [known, end] = answers_.equal_range(hull.begin); known != end; ++known)
    if (known->second.integers == integers) return known->second.range;

  watched_ |= Region(hull);
  if (!insists && !is_worth_scanning(integers, allocation)) return std::nullopt;
  const std::optional<ValueRange> range = scan(integers, allocation, download);
  if (answers_.size() < max_answers) answers_.emplace(hull.begin, Answer{integers, range});
  return range;
}

} // namespace mekong
