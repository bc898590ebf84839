#include "runtime/operations/alternatives.h"

#include "runtime/regions/lattice.h"

#include <numeric>

namespace mekong {
namespace {

/// Around more pointers into one allocation than this, the gaps within an access count as touched.
constexpr std::size_t max_exact_pointers = 16;
/// The gaps between those pointers count too, unless they are at least this share of their range.
constexpr Offset max_runs = 256;
constexpr std::size_t max_calls = 1 << 17;

class OffsetSink final : public FootprintSink {
public:
  OffsetSink(const KernelModel& model, Sizes* sizes)
      : model_(model), sizes_(sizes), offsets_(model.access_count), calls_(model.access_count),
        lattices_(model.access_count, LatticeUnion(Offsets::bounds)) {}

  bool touch(unsigned access, bool, long long offset, const Repeat* repeats,
             unsigned rank) override {
    const Access& made = model_.accesses[access];
    const bool may_be_size = sizes_ && calls_[access] == 0 &&
                             std::all_of(repeats, repeats + rank, [](const Repeat& repeat) {
                               return repeat.count == 1 || repeat.stride == 0;
                             });
    if (made.kind == AccessKind::read && made.number != NumberKind::pointer && !may_be_size)
      return false;
    if (rank > max_rank || ++calls_[access] > max_calls) return false;
    lattices_[access].add(Lattice(offset, made.width, {repeats, rank}));
    return true;
  }
  void touch_anywhere(unsigned access) override { offsets_[access].anywhere = true; }
  bool value_range(unsigned access, long long& lowest, long long& highest) override {
    const Access& read = model_.accesses[access];
    if (!sizes_ || offsets_[access].anywhere || read.alignment < read.width) return false;
    std::tie(lowest, highest) = (*sizes_)[access].value_or(std::pair(1, 1));
    return true;
  }

  std::vector<Offsets> finish() {
    for (std::size_t access = 0; access < offsets_.size(); ++access)
      if (!lattices_[access].empty()) offsets_[access].bytes = lattices_[access].finish().region;
    return std::move(offsets_);
  }

private:
  const KernelModel& model_;
  Sizes* sizes_;
  std::vector<Offsets> offsets_;
  std::vector<std::size_t> calls_;
  std::vector<LatticeUnion> lattices_;
};

/// `bytes` from each of `starts`, or somewhat more. With `spares_gaps`, a write to the fields of
/// evenly spaced objects stays clear of their pointers, which need not be followed again then.
Region around(std::vector<Offset> starts, const Region& bytes, bool spares_gaps) {
  std::ranges::sort(starts);
  starts.erase(std::ranges::unique(starts).begin(), starts.end());
  if (starts.size() <= max_exact_pointers) {
    Region all;
    for (const Offset start : starts) all |= bytes.shifted(start);
    return all;
  }
  const auto [begin, end] = bytes.hull();
  const Offset gap = (starts.back() - starts.front()) / max_runs;
  std::vector<ByteRange> runs;
  Offset spacing = 0;
  for (const Offset start : starts) {
    spacing = std::gcd(spacing, start - starts.front());
    if (!runs.empty() && start + begin <= runs.back().end + gap)
      runs.back().end = start + end;
    else
      runs.push_back({start + begin, start + end});
  }
  Region covered = Region::union_of(std::move(runs));
  if (!spares_gaps || end - begin >= spacing) return covered;
  const Repeat objects{(starts.back() - starts.front()) / spacing + 1, spacing};
  const std::optional<Region> fields =
      Lattice(starts.front() + begin, end - begin, {&objects, 1}).region();
  return fields ? covered & *fields : covered;
}

} // namespace

std::vector<Offsets> offsets_of(const BoundLaunch& launch, Sizes* sizes) {
  OffsetSink sink(*launch.model, sizes);
  const auto [x, y, z] = launch.block;
  launch.model->footprint({whole_grid(launch.grid), {x, y, z}, launch.arguments}, sink);
  return sink.finish();
}

const AlternativesResolver::Result& AlternativesResolver::resolve(unsigned access) {
  if (const auto known = results_.find(access); known != results_.end()) return known->second;
  const auto& [bytes, anywhere] = offsets_[access];
  const ByteRange hull = bytes.hull();
  Result result;
  std::map<unsigned, std::vector<Offset>> starts;
  if (anywhere || !bytes.empty())
    for (const Binding* target : targets_of(launch_.model->accesses[access].buffer)) {
      if (const std::optional<ByteRange>& leeway = target->leeway)
        result.exceeds_leeway |= anywhere || hull.begin < leeway->begin || hull.end > leeway->end;
      if (target->allocation) starts[*target->allocation].push_back(target->offset);
    }
  for (auto& [allocation, offsets] : starts) {
    const AllocationBounds& bounds = launch_.allocations[allocation];
    Region& touched = result.bytes[allocation];
    if (!bytes.empty())
      touched = around(std::move(offsets), bytes,
                       launch_.model->accesses[access].kind != AccessKind::read) &
                bounds.padded;
    if (anywhere) touched |= bounds.payload;
  }
  return results_.try_emplace(access, std::move(result)).first->second;
}

/// While they are being found, all count. A buffer that is loaded through itself so gets all that
/// the whole grid can reach.
const AlternativesResolver::Targets& AlternativesResolver::targets_of(unsigned buffer) {
  const auto [entry, is_new] = targets_.try_emplace(buffer);
  Targets& targets = entry->second;
  if (!is_new) return targets;
  if (!launch_.has_alternatives(buffer)) return targets = {&launch_.bindings[buffer]};
  const std::vector<StoredPointer>& all = (*launch_.alternatives)[buffer];
  for (const StoredPointer& pointer : all) targets.push_back(&pointer.target);
  if (!all.front().holder) return targets;

  Targets loaded;
  for (unsigned access = 0; access < launch_.model->access_count; ++access) {
    const Access& read = launch_.model->accesses[access];
    if (read.number != NumberKind::pointer || read.loaded_buffer != buffer) continue;
    const Targets more = loaded_by(access);
    loaded.insert(loaded.end(), more.begin(), more.end());
  }
  return targets = std::move(loaded);
}

AlternativesResolver::Targets AlternativesResolver::loaded_by(unsigned access) {
  const std::vector<StoredPointer>& all =
      (*launch_.alternatives)[launch_.model->accesses[access].loaded_buffer];
  const auto place_of = [](const StoredPointer& of) { return std::pair(of.holder, of.slot); };
  Targets loaded;
  for (const auto& [allocation, slots] : resolve(access).bytes)
    slots.for_each_run([&, holder = std::optional(allocation)](ByteRange run) {
      for (auto at = std::ranges::lower_bound(all, std::pair(holder, run.begin), {}, place_of);
           at != all.end() && place_of(*at) < std::pair(holder, run.end); ++at)
        loaded.push_back(&at->target);
    });
  return loaded;
}

} // namespace mekong
