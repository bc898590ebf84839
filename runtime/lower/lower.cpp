#include "runtime/lower/passes.h"

#include <algorithm>

namespace mekong::lower {
namespace {

using graph::Kind;
using graph::Phase;

void add_kernel(Builder& builder, std::size_t step, LaneKind lane, const Part* footprint) {
  const SubLaunch& launch = builder.plan.launches[step];
  if (!builder.add(Kind::kernel, {launch.device, lane}, step)) return;
  const Region* const any = &graph::any_bytes();
  for (const SubLaunch::Operand& operand : launch.operands) {
    const Use* const use = footprint ? &footprint->uses[operand.allocation] : nullptr;
    graph::Touch touch{replica_at({operand.allocation, launch.place_of(operand)}),
                       use ? &use->needs : any};
    if (operand.written) touch.written = use && !use->writes.empty() ? &use->writes : any;
    builder.touch(touch);
  }
}

void add_interiors(Builder& builder) {
  for (std::size_t step = 0; const SubLaunch& launch : builder.plan.launches) {
    if (launch.interior) add_kernel(builder, step, LaneKind::compute, launch.interior);
    ++step;
  }
}

/// Whole parts, and the borders that are left of the others.
void add_waiting_kernels(Builder& builder) {
  // Footprints say nothing of the bytes that blocks reach on another device.
  const bool knows_bytes = !builder.options.parts.empty() && !shares_replicas(builder.plan);
  std::vector<Place> with_interior;
  for (const SubLaunch& launch : builder.plan.launches)
    if (launch.interior) with_interior.push_back(launch.device);
  std::ranges::sort(with_interior);
  for (std::size_t step = 0; const SubLaunch& launch : builder.plan.launches) {
    const bool is_border = std::ranges::binary_search(with_interior, launch.device);
    if (!launch.interior)
      add_kernel(builder, step, is_border ? LaneKind::border : LaneKind::compute,
                 knows_bytes ? &builder.options.parts[launch.part] : nullptr);
    ++step;
  }
}

/// The transfers of a launch only bring data, so the host sees nothing of them. Of a transfer
/// between ranks it sees only its own half.
bool follows_stream(const Plan& plan, Kind kind, Place place) {
  if (!plan.launches.empty()) return kind == Kind::kernel;
  if (kind == Kind::send || kind == Kind::receive) return place == Place::host;
  return kind == Kind::copy || kind == Kind::collect || kind == Kind::fill;
}

} // namespace

bool Builder::add(Kind kind, graph::Lane lane, std::size_t step, const graph::Group* group) {
  if (options.rank && topology.rank_of(lane.place) != options.rank) return false;
  lane.kind = lane.place == Place::host
                  ? LaneKind::compute
                  : topology[lane.place].lanes[static_cast<std::size_t>(lane.kind)];
  graph.instructions.push_back({.kind = kind,
                                .phase = phase,
                                .follows_stream = follows_stream(plan, kind, lane.place),
                                .lane = lane,
                                .step = static_cast<std::uint32_t>(step),
                                .group = group,
                                .touches = {static_cast<std::uint32_t>(graph.touches.size())}});
  return true;
}

void Builder::touch(const graph::Touch& touch) {
  graph.touches.push_back(touch);
  ++graph.instructions.back().touches.count;
}

graph::Graph lower(const Plan& plan, const Topology& topology, const Options& options) {
  Builder builder(plan, topology, options);
  const std::size_t steps = plan.transfers.size() + plan.fills.size() + plan.launches.size();
  builder.graph.instructions.reserve(steps);
  builder.graph.touches.reserve(3 * steps);
  const std::vector<MergeRoom> rooms = rooms_for(plan.merges, topology);

  // Every send comes before any receive, so that ranks do not wait in a chain. Interiors come
  // between the two, and so hide the network even where one queue does everything.
  builder.phase = Phase::fetch;
  add_sends(builder);
  add_copies(builder);
  add_fills(builder);
  add_interiors(builder);
  add_receives(builder);

  builder.phase = Phase::prepare;
  add_merge_preparations(builder, rooms);
  builder.phase = Phase::compute;
  add_waiting_kernels(builder);
  builder.phase = Phase::pack;
  add_packs(builder, rooms);
  builder.phase = Phase::merge;
  add_applies(builder, rooms);

  add_edges(builder.graph);
  add_signals(builder.graph);
  return std::move(builder.graph);
}

} // namespace mekong::lower
