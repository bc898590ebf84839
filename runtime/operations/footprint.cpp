#include "runtime/operations/footprint.h"

#include "runtime/models/outlining_sink.h"
#include "runtime/models/run_sink.h"
#include "runtime/operations/alternatives.h"
#include "runtime/operations/comb_detector.h"
#include "runtime/operations/sharing.h"
#include "runtime/operations/small_gaps.h"
#include "runtime/operations/trial_footprints.h"
#include "runtime/operations/value_runs.h"
#include "runtime/regions/lattice.h"
#include "runtime/support/fiber.h"
#include "runtime/support/log.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace mekong {
namespace {

// Beyond these, planning one access would cost more than moving its whole allocation.
constexpr std::size_t max_pieces = 1 << 17;
constexpr std::size_t max_calls = 1 << 24;

/// Whether its gaps take less time to copy than to keep track of.
bool is_riddled(const Region& bytes, std::size_t calls) {
  constexpr Offset few_boxes = 16, bytes_like_a_box = 1024, negligible_gaps = 4096;
  const Offset gaps = bytes.hull().size() - bytes.size();
  if (gaps <= std::min(negligible_gaps, bytes.size() / few_boxes)) return true;
  if (calls <= few_boxes) return false;
  const Offset boxes = std::ssize(bytes.boxes());
  return boxes > few_boxes && gaps < boxes * bytes_like_a_box;
}

/// Where an access lay, over all parts.
struct Reach {
  bool reported = false, inside = false, exceeds_leeway = false;

  bool strays() const { return exceeds_leeway || (reported && !inside); }
};

/// What the parts of one division share while their footprints are collected.
struct Survey {
  std::vector<bool> distrusted; ///< Reads of bytes that the launch may write.
  std::vector<Reach> reach;     ///< For each access.
  bool is_detailed;             ///< As merging needs it: without outlines, and with `touched`.
  bool are_values_vital;
  std::vector<std::pair<unsigned, Reading>> readings{}; ///< With the access that asked.
  std::map<unsigned, AccessRegions> touched{};          ///< By allocation.
  /// Reads that are combs. Each part takes what the whole grid reads through them.
  std::vector<bool> is_comb = std::vector<bool>(reach.size());
  std::map<unsigned, AccessRegions> touched_by_whole{};
  std::vector<unsigned> unbounded{}; ///< See `Division::unbounded`.
  /// Reads whose values a footprint has asked for, with or without an answer.
  std::vector<bool> is_asked = std::vector<bool>(reach.size());
};

/// Collects the footprints of partitions, one after the other.
class Collector final : public OutliningSink, public RunSink {
public:
  Collector(const BoundLaunch& launch, Survey& survey, std::size_t parts)
      : launch_(launch), survey_(survey), parts_(parts) {
    accesses_.reserve(launch.model->access_count);
    for (unsigned access = 0; access < launch.model->access_count; ++access) {
      const auto allocation = binding_of(access).allocation;
      const ByteRange bounds =
          allocation ? launch.allocations[*allocation].padded : Offsets::bounds;
      accesses_.push_back({LatticeUnion(bounds), LatticeUnion(bounds)});
    }
  }

  bool touch(unsigned access, bool certain, long long offset, const Repeat* repeats,
             unsigned rank) override {
    const Binding& binding = binding_of(access);
    Collected& collected = accesses_[access];
    const bool is_followed = binding.allocation || has_alternatives(access);
    if ((!is_followed && !binding.leeway) || collected.anywhere || survey_.is_comb[access])
      return false;
    LatticeUnion& target = certain ? collected.certain : collected.possible;
    if (rank > max_rank || ++collected.calls > max_calls || target.pieces() > max_pieces) {
      touch_anywhere(access);
      return false;
    }
    if (const TexelRows* rows = texels_of(access)) {
      add_texels(target, *rows, binding.offset, offset, {repeats, rank});
      return true;
    }
    const Lattice bytes(binding.offset + offset, launch_.model->accesses[access].width,
                        {repeats, rank});
    if (binding.leeway) {
      const auto [begin, end] = bytes.hull();
      survey_.reach[access].exceeds_leeway |= begin - binding.offset < binding.leeway->begin ||
                                              end - binding.offset > binding.leeway->end;
    } else if (binding.allocation && launch_.lies_in_other) {
      survey_.reach[access].exceeds_leeway |=
          leaps_into_other(*binding.allocation, binding.offset + offset, {repeats, rank});
    }
    if (!is_followed) return true;
    survey_.reach[access].reported |= binding.allocation.has_value();
    target.add(bytes);
    const auto count_teeth = [&] { return so_far(collected).boxes().size(); };
    if (may_take_whole(access) &&
        collected.comb.finds_comb(bytes.hull(), target.pieces(), count_teeth))
      survey_.is_comb[access] = true;
    return true;
  }

  bool takes_outline(unsigned) override { return !survey_.is_detailed; }
  bool takes_box(unsigned access) override {
    return !survey_.is_detailed || launch_.model->accesses[access].kind != AccessKind::write;
  }

  void touch_anywhere(unsigned access) override {
    if (survey_.is_comb[access]) return;
    accesses_[access].anywhere = true;
    survey_.reach[access].exceeds_leeway |= binding_of(access).leeway.has_value();
  }

  bool value_range(unsigned access, long long& lowest, long long& highest) override {
    const Access& read = launch_.model->accesses[access];
    const auto allocation = binding_of(access).allocation;
    Collected& collected = accesses_[access];
    survey_.is_asked[access] = true;
    if (!allocation || !launch_.values || survey_.distrusted[access] || !reads_integers(read) ||
        read.width > launch_.allocations[*allocation].alignment)
      return false;
    Reading reading{*allocation,
                    {so_far(collected), read.width, read.number == NumberKind::signed_integer,
                     survey_.are_values_vital}};
    if (survey_.is_comb[access]) reading.integers.bytes |= launch_.allocations[*allocation].payload;
    if (collected.anywhere) reading.integers.bytes |= anywhere_in(*allocation);
    // Any bounds hold for a read that never happens.
    std::optional<ValueRange> range = ValueRange{};
    if (!reading.integers.bytes.empty()) {
      range = reading.range = launch_.values(*allocation, reading.integers);
      survey_.readings.emplace_back(access, std::move(reading));
    }
    if (!range) return false;
    lowest = range->lowest;
    highest = range->highest;
    collected.runs = std::move(range->runs);
    has_runs_ |= collected.runs.size() > 1;
    // Where time counts and not only traffic, narrow gaps are not worth their planning.
    if (launch_.fills_gaps && !collected.runs.empty())
      close_gaps(collected.runs, widest_quick_gap(distance(lowest, highest)));
    return true;
  }

  bool value_run(unsigned access, unsigned run, long long& first, long long& last) override {
    const std::vector<ValueRun>& runs = accesses_[access].runs;
    if (run >= runs.size()) return false;
    first = runs[run].first;
    last = runs[run].last;
    return true;
  }

  /// What all boxes of a part do.
  std::vector<Use> collect(const Part& part) {
    const auto uses_of = [&](const Partition& box) {
      Fiber::checkpoint();
      box_ = box;
      tried_.clear();
      const auto [x, y, z] = launch_.block;
      launch_.model->footprint({box, {x, y, z}, launch_.arguments}, *this);
      return finish();
    };
    std::vector<Use> uses = uses_of(part.boxes.front());
    for (const Partition& box : part.boxes | std::views::drop(1))
      for (std::size_t allocation = 0; Use& more : uses_of(box)) {
        uses[allocation].needs |= std::move(more.needs);
        uses[allocation++].writes |= std::move(more.writes);
      }
    ++part_;
    return uses;
  }

private:
  std::vector<Use> finish() {
    std::vector<Use> uses(launch_.allocations.size());
    if (launch_.alternatives) finish_alternatives(uses);
    for (unsigned access = 0; access < accesses_.size(); ++access)
      if (const auto allocation = binding_of(access).allocation)
        finish(access, *allocation, uses[*allocation]);
    for (std::size_t allocation = 0; allocation < uses.size(); ++allocation) {
      Use& use = uses[allocation];
      Region& certain = certain_writes_[allocation];
      if (!use.writes.empty()) use.needs |= use.writes - certain;
      use.writes |= std::move(certain);
      certain = {};
    }
    return uses;
  }

  struct Collected {
    LatticeUnion certain, possible;
    std::size_t calls = 0;
    bool anywhere = false;
    std::vector<ValueRun> runs{};
    CombDetector comb{};
  };

  /// Certain writes are kept apart, and do not go into `use` yet.
  void add(unsigned access, unsigned allocation, Region bytes, bool is_certain, Use& use) {
    const AccessKind kind = launch_.model->accesses[access].kind;
    survey_.reach[access].inside |= !bytes.empty();
    if (survey_.is_detailed) {
      AccessRegions& touched = survey_.touched[allocation];
      if (touched.empty()) touched.assign(parts_, std::vector<Region>(accesses_.size()));
      touched[part_][access] |= bytes;
    }
    if (kind != AccessKind::read && kind != AccessKind::write) use.needs |= bytes;
    (kind == AccessKind::read                  ? use.needs
     : kind == AccessKind::write && is_certain ? certain_writes_[allocation]
                                               : use.writes) |= std::move(bytes);
  }

  static Region so_far(const Collected& collected) {
    return LatticeUnion(collected.certain).finish().region |
           LatticeUnion(collected.possible).finish().region;
  }

  void finish_alternatives(std::vector<Use>& uses) {
    std::vector<Offsets> offsets(accesses_.size());
    for (unsigned access = 0; access < accesses_.size(); ++access)
      if (has_alternatives(access) || launch_.model->accesses[access].number == NumberKind::pointer)
        offsets[access] = {so_far(accesses_[access]).shifted(-binding_of(access).offset),
                           accesses_[access].anywhere};
    AlternativesResolver resolver(launch_, offsets);
    for (unsigned access = 0; access < accesses_.size(); ++access) {
      if (!has_alternatives(access)) continue;
      const auto& [by_allocation, exceeds_leeway] = resolver.resolve(access);
      survey_.reach[access].exceeds_leeway |= exceeds_leeway;
      survey_.reach[access].reported |= !by_allocation.empty();
      for (const auto& [allocation, bytes] : by_allocation)
        add(access, allocation, bytes, false, uses[allocation]);
      accesses_[access] = {LatticeUnion(Offsets::bounds), LatticeUnion(Offsets::bounds)};
    }
  }

  /// What an access without a bound may touch.
  Region anywhere_in(unsigned allocation) {
    if (launch_.trial && launch_.trial->covers(allocation)) {
      const auto [known, is_new] = tried_.try_emplace(allocation);
      if (is_new) known->second = launch_.trial->touched_by(box_, allocation);
      return known->second;
    }
    if (!std::ranges::count(survey_.unbounded, allocation)) survey_.unbounded.push_back(allocation);
    return launch_.allocations[allocation].payload;
  }

  void finish(unsigned access, unsigned allocation, Use& use) {
    Collected& collected = accesses_[access];
    const AccessKind kind = launch_.model->accesses[access].kind;
    if (survey_.is_comb[access]) {
      const LatticeUnion nothing(launch_.allocations[allocation].padded);
      collected = {nothing, nothing};
      return add(access, allocation, read_by_whole(access, allocation), false, use);
    }
    for (LatticeUnion* lattices : {&collected.certain, &collected.possible}) {
      if (lattices->empty()) continue;
      auto [bytes, exact] = lattices->finish();
      if (kind == AccessKind::read && launch_.fills_gaps && !survey_.is_detailed &&
          is_riddled(bytes, collected.calls))
        bytes = bytes.hull();
      add(access, allocation, std::move(bytes), exact && lattices == &collected.certain, use);
      lattices->clear();
    }
    if (std::exchange(collected.anywhere, false)) {
      add(access, allocation, anywhere_in(allocation), false, use);
      // A trial may have seen no access at all, and has seen none outside.
      survey_.reach[access].inside |= launch_.trial != nullptr;
    }
    collected.calls = 0;
    collected.comb = {};
    collected.runs.clear();
  }

  /// The values of an index list lead to runs, which are no comb.
  bool may_take_whole(unsigned access) const {
    const Access& read = launch_.model->accesses[access];
    return launch_.fills_gaps && parts_ > 1 && read.kind == AccessKind::read && !has_runs_ &&
           read.number != NumberKind::pointer && binding_of(access).allocation;
  }

  Region read_by_whole(unsigned access, unsigned allocation) {
    if (survey_.touched_by_whole.empty()) {
      Survey whole{survey_.distrusted, survey_.reach, true, survey_.are_values_vital};
      Collector(launch_, whole, 1).collect({{whole_grid(launch_.grid)}});
      survey_.touched_by_whole = std::move(whole.touched);
      survey_.reach = std::move(whole.reach);
      std::ranges::move(whole.readings, std::back_inserter(survey_.readings));
    }
    return survey_.touched_by_whole.at(allocation).front()[access];
  }

  /// Programs index one allocation from the start of another, by their distance. A footprint that
  /// merely runs over the end is no sign of that, but one that starts in the other, or gets there
  /// in one stride, is.
  bool leaps_into_other(unsigned allocation, Offset start, std::span<const Repeat> repeats) const {
    const ByteRange own = launch_.allocations[allocation].padded;
    const auto is_in_other = [&](Offset at) {
      return (at < own.begin || at >= own.end) && launch_.lies_in_other(allocation, at);
    };
    return is_in_other(start) || std::ranges::any_of(repeats, [&](const Repeat& repeat) {
             return repeat.count > 1 && std::abs(repeat.stride) >= own.size() &&
                    is_in_other(start + repeat.stride);
           });
  }

  static bool reads_integers(const Access& access) {
    return access.kind == AccessKind::read && access.number != NumberKind::floating &&
           access.width <= 8 && access.alignment % access.width == 0;
  }

  const Binding& binding_of(unsigned access) const {
    return launch_.bindings[launch_.model->accesses[access].buffer];
  }

  const TexelRows* texels_of(unsigned access) const {
    const unsigned buffer = launch_.model->accesses[access].buffer;
    return launch_.textures.empty() || !launch_.textures[buffer] ? nullptr
                                                                 : &*launch_.textures[buffer];
  }

  bool has_alternatives(unsigned access) const {
    return launch_.has_alternatives(launch_.model->accesses[access].buffer);
  }

  const BoundLaunch& launch_;
  Survey& survey_;
  std::size_t parts_, part_ = 0;
  bool has_runs_ = false;
  std::vector<Collected> accesses_;
  std::vector<Region> certain_writes_{launch_.allocations.size()};
  Partition box_{};                  ///< The blocks that are being collected.
  std::map<unsigned, Region> tried_; ///< What the trial says of them, by allocation.
};

/// Without their uses.
std::vector<Part> parts_of(std::span<const Partition> partitions,
                           std::span<const unsigned> owners) {
  std::vector<Part> parts(owners.empty() ? partitions.size() : std::ranges::max(owners) + 1);
  for (std::size_t box = 0; box < partitions.size(); ++box)
    parts[owners.empty() ? box : owners[box]].boxes.push_back(partitions[box]);
  return parts;
}

/// Derives what the parts do together, and returns the allocations in which their writes overlap.
std::vector<unsigned> summarise(Division& division, std::size_t allocation_count) {
  std::vector<unsigned> contested;
  division.writes.reserve(allocation_count);
  division.replicated.reserve(allocation_count);
  for (unsigned allocation = 0; allocation < allocation_count; ++allocation) {
    std::vector<Region> writes, touched;
    writes.reserve(division.parts.size());
    touched.reserve(division.parts.size());
    Offset written_bytes = 0, touched_bytes = 0;
    for (const Part& part : division.parts) {
      const Use& use = part.uses[allocation];
      if (!use.writes.empty()) written_bytes += writes.emplace_back(use.writes).size();
      touched_bytes += touched.emplace_back(use.needs | use.writes).size();
    }
    const Region& written = division.writes.emplace_back(Region::union_of(std::move(writes)));
    if (written.size() != written_bytes) contested.push_back(allocation);
    const Offset distinct = touched_bytes == written_bytes
                                ? written.size()
                                : Region::union_of(std::move(touched)).size();
    division.distinct_bytes += distinct;
    division.replicated_bytes += division.replicated.emplace_back(touched_bytes - distinct);
  }
  return contested;
}

/// An answer holds if no block writes what was asked about: the first write to escape the
/// footprints would have to follow a changed value. Returns whether any did not hold.
bool distrust_written(Survey& survey, std::span<const Region> writes) {
  bool found = false;
  for (const auto& [access, reading] : survey.readings)
    if (reading.range && !writes.empty() &&
        !(reading.integers.bytes & writes[reading.allocation]).empty())
      survey.distrusted[access] = found = true;
  return found;
}

bool strays_for_lack_of_values(const Survey& survey) {
  return std::ranges::any_of(survey.reach, &Reach::exceeds_leeway) &&
         std::ranges::any_of(survey.readings, [](const auto& of) { return !of.second.range; });
}

/// Whatever a later part writes to lent memory is merged, even if no other part writes it.
void add_lent(std::vector<unsigned>& contested, const Division& division,
              const BoundLaunch& launch) {
  for (unsigned allocation = 0; allocation < launch.allocations.size(); ++allocation) {
    const auto writes = [&](const Part& part) { return !part.uses[allocation].writes.empty(); };
    if (launch.allocations[allocation].is_lent && !std::ranges::count(contested, allocation) &&
        std::any_of(division.parts.begin() + 1, division.parts.end(), writes))
      contested.push_back(allocation);
  }
}

void settle_contests(Division& division, const BoundLaunch& launch, std::vector<unsigned> contested,
                     const Survey& survey) {
  if (launch.model->placement == Placement::peers)
    for (const auto& [allocation, touched] : survey.touched)
      if (parts_talk(division, launch, allocation, touched)) {
        if (!launch.lack_of_peers.empty()) return plan_turns(division, launch);
        plan_sharing(division, launch, allocation, touched);
        std::erase(contested, allocation);
      }
  for (unsigned index = 0; index < launch.model->access_count && division.contest.empty();
       ++index) {
    const AccessKind kind = launch.model->accesses[index].kind;
    const auto is_touched = [&](unsigned allocation) {
      return std::ranges::any_of(survey.touched.at(allocation),
                                 [&](const auto& part) { return !part[index].empty(); });
    };
    if (kind != AccessKind::read && std::ranges::any_of(contested, is_touched))
      division.contest =
          launch.describe(index, kind == AccessKind::write ? "may be written by different blocks"
                                                           : "is updated atomically");
  }
  for (const unsigned allocation : contested)
    if (division.obstacle.empty())
      plan_merges(division, launch, allocation, survey.touched.at(allocation));
}

} // namespace

std::string BoundLaunch::describe(unsigned access, std::string_view what) const {
  const Access& at = model->accesses[access];
  return text("{}:{}: '{}' {}", at.file, at.line, model->buffers[at.buffer].name, what);
}

std::size_t Division::complexity() const {
  std::size_t total = contributions.size() + readings.size();
  for (const Part& part : parts)
    for (const Use& use : part.uses) total += 1 + use.needs.complexity() + use.writes.complexity();
  return turns.empty() ? total : 2 * total;
}

Partition whole_grid(const Dimensions& grid) {
  return {{0, 0, 0}, {grid[0], grid[1], grid[2]}, {grid[0], grid[1], grid[2]}};
}

Division divide(const BoundLaunch& launch, std::span<const Partition> partitions,
                std::span<const Region> all_writes, std::span<const unsigned> owners) {
  const unsigned accesses = launch.model->access_count;
  bool is_detailed =
      (launch.model->placement == Placement::peers && partitions.size() > 1) ||
      std::any_of(launch.model->accesses, launch.model->accesses + accesses,
                  [](const Access& access) { return access.kind >= AccessKind::atomic_add; });
  bool are_values_vital = false;
  for (std::vector<bool> distrusted(accesses);;) {
    Division division{parts_of(partitions, owners)};
    Survey survey{distrusted, std::vector<Reach>(accesses), is_detailed, are_values_vital};
    Collector collector(launch, survey, division.parts.size());
    for (Part& part : division.parts) part.uses = collector.collect(part);
    if (!are_values_vital && strays_for_lack_of_values(survey)) {
      are_values_vital = true;
      continue;
    }
    std::vector<unsigned> contested = summarise(division, launch.allocations.size());
    add_lent(contested, division, launch);
    // Outlines may overlap where the triangles within them do not.
    if (!is_detailed && !contested.empty()) {
      is_detailed = true;
      continue;
    }
    if (distrust_written(survey, division.writes) || distrust_written(survey, all_writes)) {
      distrusted = survey.distrusted;
      continue;
    }

    for (auto& [access, reading] : survey.readings) division.readings.push_back(std::move(reading));
    division.unbounded = std::move(survey.unbounded);
    for (unsigned access = 0; access < accesses; ++access)
      if (survey.reach[access].strays()) division.stray_access = access;
    settle_contests(division, launch, contested, survey);
    if (launch.fills_gaps && all_writes.empty())
      close_small_gaps(division, launch, contested, survey.is_asked);
    return division;
  }
}

Division divide_blindly(const BoundLaunch& launch, std::span<const Partition> partitions,
                        bool writes, std::span<const unsigned> owners) {
  std::vector<Use> uses;
  uses.reserve(launch.allocations.size());
  for (const AllocationBounds& bounds : launch.allocations)
    uses.push_back({bounds.padded, writes ? bounds.padded : ByteRange{}});
  Division division{parts_of(partitions, owners)};
  for (Part& part : division.parts) part.uses = uses;
  summarise(division, uses.size());
  return division;
}

} // namespace mekong
