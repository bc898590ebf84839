// What lowering makes of plans, and what may run at the same time.
#include "runtime/graph/order.h"
#include "runtime/lower/launch_planner.h"
#include "runtime/lower/lower.h"
#include "runtime/lower/overlap.h"
#include "tests/runtime/mirror.h"
#include "tests/runtime/stencil_launch.h"
#include "tests/runtime/traced_device.h"

#include <catch2/catch.hpp>

#include <cstring>

using namespace mekong;
using namespace mekong::test;
using graph::Graph;
using graph::Id;
using graph::Kind;
using graph::Order;

namespace {

lower::Topology gpus(std::size_t count, bool are_peers = true) {
  return {{count, {.is_gpu = true, .patch_room = 1 << 20}},
          [=](Place, Place) { return are_peers; }};
}

std::vector<Id> all_of(const Graph& graph, Kind kind) {
  std::vector<Id> found;
  for (Id id = 0; id < graph.instructions.size(); ++id)
    if (graph.instructions[id].kind == kind) found.push_back(id);
  return found;
}

Id only(const Graph& graph, Kind kind, Place place, LaneKind lane = LaneKind::compute) {
  std::vector<Id> found = all_of(graph, kind);
  std::erase_if(found,
                [&](Id id) { return graph.instructions[id].lane != graph::Lane{place, lane}; });
  REQUIRE(found.size() == 1);
  return found.front();
}

/// A step of a stencil whose two bands lie where they are computed.
struct Halos : StencilLaunch {
  Halos() {
    trackers.assign(2, tracker_with({{left, {0, 5000}}, {right, {5000, 10000}}}));
    Situation overlapping = situation();
    overlapping.overlapping = devices;
    choice = choose_evenly(overlapping);
    plan = plan_launch(*choice.division, choice.devices, trackers);
    overlap_transfers(plan, choice, overlapping);
  }

  Graph lowered(std::optional<int> rank = {}) const {
    return lower::lower(plan, topology, {choice.division->parts, rank});
  }

  Plan plan;
  lower::Topology topology = gpus(2);
};

/// Every device adds to the first one's counters.
Plan sum_of(unsigned devices, Offset bytes) {
  Plan plan;
  for (unsigned device = 0; device < devices; ++device) {
    plan.launches.push_back({device_place(device), {}, {{0, true}}, device});
    if (device > 0)
      plan.merges.push_back({0,
                             device_place(device),
                             left,
                             {AccessKind::atomic_add, NumberKind::unsigned_integer, 4},
                             {{{bytes}}}});
  }
  return plan;
}

} // namespace

TEST_CASE_METHOD(Halos, "halos and borders run beside the interior") {
  const Graph graph = lowered();
  const Order order(graph);
  for (const Place device : devices) {
    const Id halo = only(graph, Kind::copy, device, LaneKind::peer);
    const Id border = only(graph, Kind::kernel, device, LaneKind::border);
    CHECK(order.is_before(halo, border));
    CHECK(order.is_concurrent(halo, only(graph, Kind::kernel, device)));
    CHECK(order.is_concurrent(border, only(graph, Kind::kernel, device)));
  }
  CHECK(!find_race(graph));
  CHECK_THAT(to_string(graph, only(graph, Kind::kernel, left, LaneKind::border)),
             Catch::Matches(R"(4: kernel 2 in device 0/border after .: reads a0@0 .*)"));
}

TEST_CASE_METHOD(StencilLaunch, "each device collects its share of an all-gather at once") {
  devices = {device_place(0), device_place(1), device_place(2), device_place(3)};
  Tracker::Holdings bands;
  for (Offset band = 0; band < 4; ++band)
    bands[device_place(band)] = {2500 * band, 2500 * (band + 1)};
  trackers.assign(2, tracker_with(bands));
  stencil.reach_y = 100;
  choice = choose_evenly(situation());
  const Plan plan = plan_launch(*choice.division, choice.devices, trackers);

  const Graph graph = lower::lower(plan, gpus(4), {choice.division->parts});
  const Order order(graph);
  CHECK(all_of(graph, Kind::copy).empty());
  for (const Place device : devices) {
    const Id collect = only(graph, Kind::collect, device);
    CHECK(graph.instructions[collect].group->steps.size() == 3);
    CHECK(order.is_before(collect, only(graph, Kind::kernel, device)));
  }
  CHECK(order.is_concurrent(only(graph, Kind::collect, left), only(graph, Kind::collect, right)));
  CHECK(!find_race(graph));
  CHECK(all_of(lower::lower(plan, gpus(4, false)), Kind::copy).size() == 12);
}

TEST_CASE_METHOD(Halos, "a halo from another rank travels while the interior computes") {
  topology.devices[1].rank = 1;
  topology.spans_ranks = true;
  const Graph graph = lowered();
  const Order order(graph);
  const Id send = only(graph, Kind::send, right, LaneKind::peer);
  CHECK(order.is_before(send, only(graph, Kind::kernel, left, LaneKind::border)));
  CHECK(order.is_concurrent(send, only(graph, Kind::kernel, left)));
  CHECK(!find_race(graph));

  const Graph own = lowered(0);
  CHECK(all_of(own, Kind::kernel).size() == 2);
  for (const graph::Instruction& instruction : own.instructions)
    CHECK(instruction.lane.place != right);
}

TEST_CASE_METHOD(Halos, "the verifier finds a missing edge, and an interior that needs its halo") {
  Graph graph = lowered();
  graph.instructions[only(graph, Kind::kernel, right, LaneKind::border)].predecessors = {};
  CHECK_THAT(find_race(graph).value_or(""), Catch::Matches(".*copy.* races with .*1/border.*"));

  plan.launches[0].interior = &choice.division->parts[0];
  CHECK_THAT(find_race(lowered()).value_or(""),
             Catch::Matches(".*copy.* races with .*0/compute.*"));
}

TEST_CASE("kernels that share a replica run at once, after its fetch") {
  Plan plan = sum_of(3, 4);
  plan.merges.clear();
  for (SubLaunch& launch : plan.launches) launch.operands[0].place = right;
  plan.transfers.push_back(transfer_of(0, Place::host, right, {0, 4}));
  const Graph graph = lower::lower(plan, gpus(3));
  const Order order(graph);
  const std::vector<Id> kernels = all_of(graph, Kind::kernel);
  REQUIRE(kernels.size() == 3);
  for (const Id kernel : kernels) {
    CHECK(order.is_before(only(graph, Kind::copy, right, LaneKind::upload), kernel));
    CHECK(order.is_concurrent(kernel, kernels[0]) == (kernel != kernels[0]));
  }
  CHECK(!find_race(graph));
}

TEST_CASE("peers merge without the host, and a small result in one step") {
  const auto [bytes, are_peers, applies, uses_host] =
      GENERATE(table<Offset, bool, std::size_t, bool>({{4, true, 1, false},
                                                       {256 << 10, true, 7, false},
                                                       {2 << 20, true, 7, true},
                                                       {4, false, 7, true}}));
  const Plan plan = sum_of(8, bytes);
  const Graph graph = lower::lower(plan, gpus(8, are_peers));
  REQUIRE(all_of(graph, Kind::apply).size() == applies);
  CHECK((lower::scratch_for(plan.merges, gpus(8, are_peers))[1].on_host > 0) == uses_host);
  for (const Id kernel : all_of(graph, Kind::kernel))
    CHECK(Order(graph).is_before(kernel, all_of(graph, Kind::apply).back()));
  CHECK(!find_race(graph));
}

TEST_CASE("three streams upload, compute and download their chunks of two arrays at once") {
  constexpr Offset chunk = 160 << 10;
  Trace trace;
  Mirror machine(traced_devices(trace, 2), {.split = SplitMode::always}, 3 * chunk);
  unsigned char* const host = machine.allocate(MemoryKind::pinned, machine.size);
  Random random(1);
  for (unsigned char& byte : machine.plain[0]) byte = random.between(0, 255);
  std::memcpy(host, machine.plain[0].data(), machine.size);
  for (Offset at = 0; at < machine.size; at += chunk) {
    machine.stream = machine.engine.with_streams(
        [](Streams& streams) { return streams.create_stream({cudaStreamNonBlocking}); });
    const auto copy = [&](void* to, const void* from) {
      machine.engine.copy({to}, {from}, {chunk}, machine.stream, Completion::asynchronous);
    };
    copy(machine.arrays[0] + at, host + at);
    machine.launch_on_both(&splittable_mix, {chunk, 1, 1}, {.out_x = 1, .in_x = 1}, 1, at, 0, at);
    copy(host + at, machine.arrays[1] + at);
  }
  machine.engine.synchronize();
  CHECK((Bytes(host, host + machine.size) == machine.plain[1]));

  const Order order(trace.graph);
  const std::vector<Id> uploads = trace.in(LaneKind::upload, right),
                        kernels = trace.in(LaneKind::compute, right),
                        downloads = trace.in(LaneKind::download, right);
  REQUIRE(std::array{uploads.size(), kernels.size(), downloads.size()} ==
          std::array<std::size_t, 3>{3, 3, 3});
  CHECK(order.is_concurrent(uploads[2], kernels[1]));
  CHECK(order.is_concurrent(kernels[1], downloads[0]));
  CHECK(order.is_concurrent(uploads[2], downloads[0]));
  CHECK(order.is_before(uploads[1], kernels[1]));
  CHECK(order.is_before(kernels[1], downloads[1]));
}

TEST_CASE("a wave computes while the next one arrives and an earlier one leaves") {
  Trace trace;
  Mirror machine(traced_devices(trace, 1), {.memory_cap = 512 << 10}, 1 << 20);
  Random random(1);
  machine.upload(0, random);
  machine.reverse(1, 0);
  const Id first = trace.graph.instructions.size();
  machine.reverse(0, 1);
  std::vector<Id> waves = all_of(trace.graph, Kind::kernel);
  std::erase_if(waves, [&](Id id) { return id < first; });
  REQUIRE(waves.size() >= 16);

  const Order order(trace.graph);
  for (const Id wave : std::span(waves).subspan(waves.size() / 2, 4))
    for (const LaneKind lane : {LaneKind::upload, LaneKind::download})
      CHECK(std::ranges::any_of(trace.in(lane),
                                [&](Id copy) { return order.is_concurrent(wave, copy); }));
  CHECK((machine.download(0) == machine.plain[0]));
}
