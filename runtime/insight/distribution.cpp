#include "runtime/insight/distribution.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace mekong::insight {
namespace {

constexpr std::size_t max_boxes = 12;

/// Listens to the start of each access's footprint.
class Probe final : public FootprintSink {
public:
  struct Heard {
    unsigned calls = 0;
    double span = 0; ///< In bytes, of the widest call.
    bool anywhere = false;
    std::set<Offset> strides;
  };

  explicit Probe(unsigned accesses) : heard(accesses) {}

  bool touch(unsigned access, bool, long long, const Repeat* repeats, unsigned rank) override {
    Heard& of = heard[access];
    double span = 1;
    for (const auto [count, stride] : std::span(repeats, rank)) {
      of.strides.insert(std::abs(stride));
      span += std::abs(static_cast<double>(count - 1) * static_cast<double>(stride));
    }
    of.span = std::max(of.span, span);
    return ++of.calls < max_calls;
  }
  void touch_anywhere(unsigned access) override {
    heard[access].anywhere |= heard[access].calls < max_calls;
  }
  bool value_range(unsigned, long long&, long long&) override { return false; }

  std::vector<Heard> heard;

private:
  static constexpr unsigned max_calls = 16;
};

/// The stride that makes the squarest picture of the array.
Offset row_bytes_among(const std::set<Offset>& strides, Offset element_bytes, Offset bytes) {
  constexpr Offset min_columns = 16, min_rows = 4;
  Offset best = 0;
  double best_skew = HUGE_VAL;
  for (const Offset stride : strides) {
    const Offset columns = stride / element_bytes, rows = bytes / std::max<Offset>(stride, 1);
    if (columns < min_columns || rows < min_rows) continue;
    const double skew = std::abs(std::log2(static_cast<double>(columns) / rows));
    // Of a cube's two strides, the slice is the one along which it is usually cut.
    if (skew > best_skew + 1) continue;
    best = stride;
    best_skew = skew;
  }
  return best;
}

Outline outline_of(const Region& padded, ByteRange payload) {
  const Region region = (padded & payload).shifted(-payload.begin);
  Outline outline{region.size()};
  if (region.empty()) return outline;
  if (region.complexity() <= 4 * max_boxes) outline.boxes = region.boxes();
  if (outline.boxes.empty() || outline.boxes.size() > max_boxes)
    outline.boxes = Region(region.hull()).boxes();
  return outline;
}

} // namespace

AccessPattern pattern_of(const PlannedLaunch& launch, unsigned allocation, Offset bytes) {
  const KernelModel& model = *launch.model;
  const std::vector<Part>& parts = launch.division->parts;
  Probe probe(model.access_count);
  model.footprint({parts[parts.size() / 2].boxes.front(),
                   {launch.block[0], launch.block[1], launch.block[2]},
                   launch.arguments},
                  probe);

  AccessPattern pattern;
  std::set<Offset> strides;
  std::optional<std::tuple<bool, bool, double>> worst;
  for (unsigned i = 0; i < model.access_count; ++i) {
    const Access& access = model.accesses[i];
    if (launch.bindings[access.buffer].allocation != allocation) continue;
    const Probe::Heard& heard = probe.heard[i];
    strides.insert(heard.strides.begin(), heard.strides.end());
    const std::tuple blame(heard.anywhere, access.kind != AccessKind::write, heard.span);
    if (worst && blame <= *worst) continue;
    worst = blame;
    pattern = {
        {access.file ? access.file : "", access.line}, heard.anywhere, std::max(access.width, 1U)};
  }
  pattern.row_bytes = row_bytes_among(strides, pattern.element_bytes, bytes);
  return pattern;
}

Distribution distribution_of(const PlannedLaunch& launch, unsigned allocation, ByteRange payload) {
  struct Regions {
    Region reads, writes;
    std::vector<Region> fetched;
  };
  std::map<Place, Regions> devices;
  for (const SubLaunch& part : launch.plan->launches) {
    const Use& use = launch.division->parts[part.part].uses[allocation];
    devices[part.device].reads |= use.needs;
    devices[part.device].writes |= use.writes;
  }
  for (const auto& [from, to, boxes] : launch.plan->transfers)
    if (to.allocation == allocation && from.place != Place::host && to.place != Place::host)
      for (const BoxCopy& box : boxes)
        devices[to.place].fetched.emplace_back(Box{box.shape, box.to});

  Distribution distribution;
  for (auto& [device, regions] : devices)
    distribution.shares.push_back(
        {device, outline_of(regions.reads, payload), outline_of(regions.writes, payload),
         outline_of(Region::union_of(std::move(regions.fetched)), payload)});
  return distribution;
}

} // namespace mekong::insight
