#include "runtime/policy/dealing.h"

#include "runtime/policy/even_policy.h"
#include "runtime/policy/tuning.h"
#include "runtime/support/log.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <utility>

namespace mekong {
namespace {

/// What the parts touch on other devices than their own.
Offset foreign_bytes(const Division& division, const Situation& situation) {
  const Trackers layouts = situation.intended();
  Offset bytes = 0;
  for (std::size_t part = 0; part < division.parts.size(); ++part)
    for (std::size_t allocation = 0; allocation < layouts.size(); ++allocation) {
      const Use& use = division.parts[part].uses[allocation];
      const Tracker& layout = *layouts[allocation];
      const Region touched = (use.needs | use.writes) - layout.held_by(Place::host);
      bytes += layout.bytes_to_fetch(touched, situation.devices[part]);
    }
  return bytes;
}

/// Finds where the data of slices lies, which are one block thick along the axis that is cut.
class Dealer {
public:
  Dealer(const Cut& even, const Situation& situation)
      : situation_(situation), devices_(situation.devices.first(even.parts())),
        axis_(main_axis(even.counts())), extent_(situation.launch.grid[axis_]) {}

  /// Whether slices have their data mostly in one place, on all devices alike but not in their
  /// order.
  bool is_promising() {
    std::map<unsigned, unsigned> owners;
    unsigned mixed = 0;
    for (unsigned sample = 1; sample <= tuning.dealing_samples; ++sample) {
      // These positions fall in step with no period.
      const auto block = unsigned(std::fmod(sample * std::numbers::phi, 1) * extent_);
      const Slice& slice = slice_at(block);
      if (3 * slice.held[slice.owner] <= 2 * slice.placed && ++mixed > tuning.dealing_samples / 4)
        return false;
      owners[block] = slice.owner;
    }
    std::vector<unsigned> shares(devices_.size());
    for (const auto& [block, owner] : owners) ++shares[owner];
    const std::size_t fair_share = (owners.size() + devices_.size() - 1) / devices_.size();
    return std::ranges::max(shares) <= fair_share + 2 &&
           !std::ranges::is_sorted(owners, {}, [](const auto& at) { return at.second; });
  }

  /// Nothing if it would take more ranges.
  std::optional<Cut> deal(std::size_t max_ranges) {
    Cut cut;
    unsigned length = 1, earlier_length = 0;
    for (unsigned begin = 0; begin < extent_; begin += length) {
      const std::size_t ranges = cut.owners.size();
      if (ranges == max_ranges || will_exceed(max_ranges, ranges, begin)) return std::nullopt;
      if (begin > 0) cut.borders[axis_].push_back(begin);
      cut.owners.push_back(slice_at(begin).owner);
      const bool is_periodic = std::exchange(earlier_length, length) == length;
      length = end_of_range(begin, length, is_periodic) - begin;
    }
    return cut;
  }

  /// This also holds only if every device has a range.
  bool is_balanced(const Cut& cut) const {
    std::vector<unsigned> blocks(devices_.size());
    const std::vector<Partition> ranges = partitions_of(situation_.launch.grid, cut);
    for (std::size_t range = 0; range < ranges.size(); ++range)
      blocks[cut.owners[range]] += ranges[range].end[axis_] - ranges[range].first[axis_];
    const auto [fewest, most] = std::ranges::minmax(blocks);
    return fewest > 0 &&
           most <= tuning.max_dealt_imbalance * std::ceil(1.0 * extent_ / devices_.size());
  }

private:
  struct Slice {
    std::vector<Offset> held; ///< By each part's device.
    Offset placed = 0;        ///< On any of them.
    unsigned owner = 0;
  };

  /// By the `ranges` that end before block `begin`. The more rounds of the devices they make, the
  /// less the rest is expected to differ from them.
  bool will_exceed(std::size_t max_ranges, std::size_t ranges, unsigned begin) const {
    const double rounds = 1.0 * ranges / devices_.size();
    const double doubt = 1 + tuning.doubt_of_a_dealing_round / (rounds * rounds);
    return rounds > 1 && 1.0 * ranges * extent_ > doubt * max_ranges * begin;
  }

  /// What a slice touches if only so many of its questions about values are answered.
  Division evaluate(unsigned block, unsigned answers) const {
    BoundLaunch launch = situation_.launch;
    if (launch.values)
      launch.values = [&](unsigned allocation, const Integers& integers) {
        if (answers == 0) return std::optional<ValueRange>();
        --answers;
        return situation_.launch.values(allocation, integers);
      };
    Partition blocks = whole_grid(launch.grid);
    blocks.first[axis_] = block;
    blocks.end[axis_] = block + 1;
    return divide(launch, {&blocks, 1});
  }

  /// Every device needs a table that one slice touches most of.
  bool is_telling(const Region& touched, std::size_t allocation) const {
    return 2 * touched.size() <= situation_.launch.allocations[allocation].payload.size();
  }

  /// Each answer is a round trip to a device, and the first few mostly tell where the data lies.
  unsigned answers_that_tell(unsigned block) const {
    constexpr unsigned all = ~0U;
    if (!situation_.launch.values || !situation_.launch.fills_gaps) return all;
    const auto telling_bytes = [&](const Division& division) {
      Offset bytes = 0;
      for (std::size_t allocation = 0; const Use& use : division.parts.front().uses)
        if (const Region touched = use.needs | use.writes; is_telling(touched, allocation++))
          bytes += touched.size();
      return bytes;
    };
    const Division full = evaluate(block, all);
    for (unsigned answers = 1; answers < full.readings.size(); answers *= 2)
      if (tuning.telling_share * telling_bytes(evaluate(block, answers)) >= telling_bytes(full))
        return answers;
    return all;
  }

  const Slice& slice_at(unsigned block) {
    const auto [entry, is_new] = slices_.try_emplace(block);
    Slice& slice = entry->second;
    if (!is_new) return slice;
    if (!answers_) answers_ = answers_that_tell(block);
    const Division division = evaluate(block, *answers_);
    slice.held.resize(devices_.size());
    for (std::size_t allocation = 0; const Use& use : division.parts.front().uses) {
      const Region touched = use.needs | use.writes;
      const Tracker& layout = *situation_.intended()[allocation];
      if (!is_telling(touched, allocation++)) continue;
      Region placed;
      for (std::size_t part = 0; part < devices_.size(); ++part) {
        Region held = touched & layout.held_by(devices_[part]);
        slice.held[part] += held.size();
        placed |= std::move(held);
      }
      slice.placed += placed.size();
    }
    slice.owner = std::ranges::max_element(slice.held) - slice.held.begin();
    return slice;
  }

  /// Steps double, so they pass over no other range that is as long as this one, nor over any that
  /// is a notable share of the grid.
  unsigned end_of_range(unsigned begin, unsigned previous_length, bool is_periodic) {
    const unsigned owner = slice_at(begin).owner;
    const auto belongs = [&](unsigned block) {
      if (block >= extent_) return false;
      const Slice& slice = slice_at(block);
      return slice.held[owner] == slice.held[slice.owner];
    };
    const unsigned guess = begin + previous_length;
    if (is_periodic && belongs(guess - 1) && !belongs(guess)) return guess;
    const unsigned longest_step = extent_ / tuning.dealing_steps + 1;
    unsigned inside = begin, outside = begin + std::min(previous_length / 4 + 1, longest_step);
    while (belongs(outside)) {
      inside = outside;
      outside += std::min(inside - begin, longest_step);
    }
    while (outside - inside > 1) {
      const unsigned middle = std::midpoint(inside, outside);
      (belongs(middle) ? inside : outside) = middle;
    }
    return outside;
  }

  const Situation& situation_;
  std::span<const Place> devices_;
  unsigned axis_, extent_;
  std::optional<unsigned> answers_;
  std::map<unsigned, Slice> slices_;
};

} // namespace

std::optional<Cut> dealt_cut(const Cut& even, const Situation& situation) {
  if (!situation.dealing) return std::nullopt;
  Dealing& record = *situation.dealing;
  const Cut* const previous = situation.previous;
  const bool was_dealt =
      previous && !previous->owners.empty() && previous->counts() == even.counts();
  const auto passes = [&] {
    if (record.chances_to_pass == 0) return false;
    --record.chances_to_pass;
    return true;
  };
  if (!was_dealt && passes()) return std::nullopt;
  const Offset foreign = foreign_bytes(situation.division(even), situation);
  if (foreign < tuning.min_misaligned_bytes * even.parts()) return std::nullopt;
  const auto is_better = [&](const Cut& cut) {
    const Division& division = situation.division(cut);
    return objection_to(division, situation).empty() && !division.stray_access &&
           2 * foreign_bytes(division, situation) < foreign;
  };
  // Searching again could end a block away each time, and the plans would never settle.
  if (was_dealt && is_better(*previous)) return *previous;
  if (was_dealt && passes()) return std::nullopt;

  // A search takes many evaluations, so each that fails makes the next wait much longer.
  const auto fail = [&](const char* why) {
    log(Topic::partitions, "dealing the blocks to their data {}", why);
    record.chances_to_pass = (std::uint64_t{1} << std::min(3 * record.failures++, 30U)) - 1;
    return std::nullopt;
  };
  Dealer dealer(even, situation);
  if (!dealer.is_promising()) return fail("is not promising");
  const Offset further_ranges =
      std::min(foreign / record.bytes_like_a_launch, tuning.max_dealt_ranges);
  std::optional<Cut> cut = dealer.deal(even.parts() + further_ranges);
  if (!cut) return fail("takes too many ranges");
  if (!dealer.is_balanced(*cut)) return fail("leaves the parts unequal");
  if (!is_better(*cut)) return fail("saves too little");
  record.failures = 0;
  return cut;
}

} // namespace mekong
