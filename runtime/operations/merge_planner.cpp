#include "runtime/operations/merge_planner.h"

#include "runtime/support/log.h"

#include <algorithm>
#include <bit>
#include <map>

namespace mekong {
namespace {

constexpr unsigned widest_element = 16;
/// Contested bytes are dealt to several owners in slices of at least this size. Each further owner
/// spreads the work and the result, but costs a patch from every sender.
constexpr Offset min_slice_bytes = 64 << 10;

MergeRule rule_of(const Access& access) {
  if (access.kind == AccessKind::write)
    return {.width = 1U << std::countr_zero(access.width | access.alignment | widest_element)};
  const bool orders =
      access.kind == AccessKind::atomic_min || access.kind == AccessKind::atomic_max;
  const bool type_matters = orders || access.number == NumberKind::floating;
  return {.operation = access.kind,
          .number = type_matters ? access.number : NumberKind::unsigned_integer,
          .width = access.width,
          .keeps_denormals = access.keeps_denormals};
}

bool are_aligned(std::span<const Box> boxes, Offset width) {
  return std::ranges::all_of(boxes, [&](const Box& box) {
    const auto [offset, row_pitch, slice_pitch] = box.layout;
    return (box.shape.width | offset | row_pitch | slice_pitch) % width == 0;
  });
}

/// A footprint is a superset, so it may end within an element.
Region whole_elements(const Region& region, Offset width, ByteRange bounds) {
  if (are_aligned(region.boxes(), width)) return region;
  return region.rounded_to(width) & Region(bounds.begin, round_down(bounds.end, width));
}

class MergePlanner {
public:
  MergePlanner(Division& division, const BoundLaunch& launch, unsigned allocation,
               const AccessRegions& touched)
      : division_(division), launch_(launch), allocation_(allocation), touched_(touched) {}

  void run() {
    std::vector<Region> writes(part_count());
    for (unsigned access = 0; access < launch_.model->access_count; ++access) {
      if (!concerns(access) || access_at(access).kind == AccessKind::read) continue;
      const MergeRule rule = rule_of(access_at(access));
      Writers& writers = writers_.try_emplace(rule, Writers{access}).first->second;
      writers.by_part.resize(part_count());
      for (unsigned part = 0; part < part_count(); ++part) {
        const Region region = whole_elements(touched_[part][access], rule.width,
                                             launch_.allocations[allocation_].padded);
        writers.by_part[part] |= region;
        writes[part] |= region;
      }
    }

    // The narrowest stores come first, and decide the element wherever they reach.
    Region unsettled = is_lent() ? Region::union_of(std::vector(writes.begin() + 1, writes.end()))
                                 : overlap_of(writes);
    for (const auto& [rule, writers] : writers_) {
      const Region bytes = unsettled & Region::union_of(writers.by_part);
      if (bytes.empty()) continue;
      if (!can_merge(rule, writers, bytes)) return;
      deal(rule, bytes, writes);
      unsettled -= bytes;
    }
  }

private:
  /// The accesses of one rule.
  struct Writers {
    unsigned first_access;
    std::vector<Region> by_part{};
  };

  unsigned part_count() const { return division_.parts.size(); }
  bool is_lent() const { return launch_.allocations[allocation_].is_lent; }
  const Access& access_at(unsigned access) const { return launch_.model->accesses[access]; }
  bool concerns(unsigned access) const {
    return std::ranges::any_of(touched_, [&](const auto& part) { return !part[access].empty(); });
  }

  bool refuse(unsigned access, std::string_view why) {
    division_.obstacle = launch_.describe(access, why);
    return false;
  }

  bool can_merge(const MergeRule& rule, const Writers& writers, const Region& bytes) {
    if (rule.width > launch_.allocations[allocation_].alignment)
      return refuse(writers.first_access,
                    "may be written by different blocks, and lies in a less aligned variable");
    if (rule.combines() && rule.width != 4 && rule.width != 8)
      return refuse(writers.first_access, "is updated by atomics of a size that is not combined");

    for (unsigned access = 0; access < launch_.model->access_count; ++access) {
      const bool reads = access_at(access).kind == AccessKind::read;
      const MergeRule other = reads ? MergeRule{} : rule_of(access_at(access));
      if (!concerns(access) || other == rule || !(rule.combines() || other.combines())) continue;
      if (std::ranges::any_of(touched_,
                              [&](const auto& part) { return !(part[access] & bytes).empty(); }))
        return refuse(access, "is updated atomically, and also used in another way");
    }

    // Two racing stores that are wider than the element could each win a part of it.
    std::vector<Region> wider(part_count());
    unsigned wider_access = 0;
    for (const auto& [other, stores] : writers_) {
      if (other.combines() || other.width <= rule.width) continue;
      for (unsigned part = 0; part < part_count(); ++part) {
        const Region region = stores.by_part[part] & bytes;
        if (!region.empty()) wider_access = stores.first_access;
        wider[part] |= region;
      }
    }
    return overlap_of(wider).empty() ||
           refuse(wider_access, "may be written by different blocks, with stores of unlike sizes");
  }

  /// Gives each of `bytes` to one of the parts that may write it.
  std::vector<Region> owners_of(const Region& bytes, std::span<const Region> shares) const {
    std::vector<Region> owned(part_count());
    if (is_lent()) {
      owned.front() = bytes;
      return owned;
    }
    Region unowned = bytes;
    const Offset slices = std::clamp<Offset>(bytes.size() / min_slice_bytes, 1, part_count());
    const Offset begin = round_down(bytes.hull().begin, widest_element);
    const Offset step = round_up((bytes.hull().end - begin) / slices + 1, widest_element);
    for (Offset slice = 0; slice < slices; ++slice) {
      const Offset part = slice * part_count() / slices;
      owned[part] = shares[part] & Region(begin + slice * step, begin + (slice + 1) * step);
      unowned -= owned[part];
    }
    for (unsigned part = 0; part < part_count() && !unowned.empty(); ++part) {
      owned[part] |= unowned & shares[part];
      unowned -= shares[part];
    }
    return owned;
  }

  void deal(MergeRule rule, const Region& bytes, std::span<const Region> writes) {
    rule.is_atomic = is_lent() && rule.combines();
    std::vector<Region> shares;
    shares.reserve(writes.size());
    for (const Region& region : writes) shares.push_back(region & bytes);
    const std::vector<Region> owned = owners_of(bytes, shares);
    std::vector<unsigned> owners;
    for (unsigned part = 0; part < part_count(); ++part)
      if (!owned[part].empty()) owners.push_back(part);

    for (unsigned sender = 0; sender < part_count(); ++sender) {
      const Region sent = shares[sender] - owned[sender];
      Use& use = division_.parts[sender].uses[allocation_];
      use.writes |= shares[sender] | owned[sender];
      use.sent |= sent;
      // Stores are told from the old contents, while atomics start from their identity.
      use.needs |= shares[sender];
      if (rule.combines()) use.needs -= sent;
      for (const unsigned owner : owners)
        if (Region region = sent & owned[owner]; !region.empty())
          division_.contributions.push_back({allocation_, sender, owner, rule, std::move(region)});
    }
    division_.writes[allocation_] |= bytes;
  }

  Division& division_;
  const BoundLaunch& launch_;
  unsigned allocation_;
  const AccessRegions& touched_;
  std::map<MergeRule, Writers> writers_;
};

} // namespace

Region overlap_of(std::span<const Region> regions) {
  Region seen, overlap;
  for (const Region& region : regions) {
    overlap |= seen & region;
    seen |= region;
  }
  return overlap;
}

void plan_merges(Division& division, const BoundLaunch& launch, unsigned allocation,
                 const AccessRegions& touched) {
  MergePlanner(division, launch, allocation, touched).run();
}

std::vector<Box> element_boxes(const Region& region, Offset width) {
  std::vector<Box> boxes = region.boxes();
  if (are_aligned(boxes, width)) return boxes;
  boxes.clear();
  region.rounded_to(width).for_each_run(
      [&](ByteRange run) { boxes.push_back({{run.size()}, {run.begin}}); });
  return boxes;
}

} // namespace mekong
