// Plans as data: no device runs here.
#include "runtime/lower/copy_planner.h"
#include "runtime/lower/launch_planner.h"
#include "tests/runtime/stencil_launch.h"

#include <catch2/catch.hpp>

using namespace mekong;
using namespace mekong::test;

namespace {

Region columns(Offset first, Offset count) { return Region(Box{{count, 100}, {first, 100}}); }

struct Fixture : StencilLaunch {
  Plan plan() {
    choice = choose_evenly(situation());
    return plan_launch(*choice.division, choice.devices, trackers);
  }

  int axis() {
    const Plan made = plan();
    return made.launches.size() == 1 ? -1 : made.launches[1].blocks.first[0] > 0 ? 0 : 1;
  }
};

/// The stencil leaves out the borders of its arrays.
struct Interior : Fixture {
  const Cut into_bands{{{{}, {49}, {}}}}, into_columns{{{{49}, {}, {}}}};

  Interior() {
    launch.grid = {98, 98, 1};
    launch.bindings[in].offset = launch.bindings[out].offset = 101;
  }

  Division divided(const Cut& cut, bool fills_gaps) {
    launch.fills_gaps = fills_gaps;
    return divide(launch, partitions_of(launch.grid, cut));
  }

  bool writes_stay_exact(const Cut& cut) {
    const Division exact = divided(cut, false), closed = divided(cut, true);
    return std::ranges::equal(exact.parts, closed.parts, [](const Part& one, const Part& other) {
      return one.uses[out].writes == other.uses[out].writes &&
             one.uses[out].needs == other.uses[out].needs;
    });
  }
};

Transfer transfer(unsigned allocation, Place from, Place to, Box box) {
  return {{allocation, from}, {allocation, to}, {{box.shape, box.layout, box.layout}}};
}

} // namespace

TEST_CASE_METHOD(Fixture, "an upload goes straight to the devices that read it") {
  stencil.reach_x = 0;
  stencil.reach_y = 0;
  const Plan made = plan();
  CHECK(made.transfers == std::vector{transfer(in, Place::host, left, {{5000}, {0}}),
                                      transfer(in, Place::host, right, {{5000}, {5000}})});
  CHECK(made.after[out]->holdings() ==
        Tracker::Holdings{{left, {0, 5000}}, {right, {5000, 10000}}});
  CHECK(made.after[in]->held_by(Place::host).empty());
}

TEST_CASE_METHOD(Fixture, "a stencil fetches only its halo, and only once") {
  stencil.reach_x = 0;
  trackers[in] = tracker_with({{left, {0, 5000}}, {right, {5000, 10000}}});
  const Plan first = plan();
  CHECK(first.transfers == std::vector{transfer(in, right, left, {{100}, {5000}}),
                                       transfer(in, left, right, {{100}, {4900}})});
  trackers = first.after;
  const Plan second = plan();
  CHECK(second.transfers.empty());
  CHECK(second.after == trackers);
}

TEST_CASE_METHOD(Fixture, "a write that may not happen is fetched first") {
  stencil.certain = false;
  CHECK(plan().transfers.back() == transfer(out, Place::host, right, {{5000}, {5000}}));
}

TEST_CASE_METHOD(Fixture, "filled and undefined bytes cost no transfer") {
  Tracker filled;
  filled.record_fill(7, {0, 5000});
  trackers[in] = std::make_shared<const Tracker>(filled);
  stencil = {.reach_x = 0, .reach_y = 0};
  const Plan made = plan();
  CHECK(made.transfers.empty());
  CHECK(made.fills ==
        std::vector<Fill>{{{in, left}, 7, {{{5000}, {0}}}}, {{in, right}, 0, {{{5000}, {5000}}}}});
}

TEST_CASE_METHOD(Fixture, "the axis is the one that moves least") {
  SECTION("the outermost, if nothing else decides") { CHECK(axis() == 1); }
  SECTION("the one with the smaller halo") {
    stencil.reach_x = 0;
    CHECK(axis() == 0);
  }
  SECTION("the one along which the data already lies") {
    trackers[in] = tracker_with({{left, columns(0, 50)}, {right, columns(50, 50)}});
    CHECK(axis() == 0);
  }
  SECTION("not one with too few blocks for the devices") {
    devices = {left, right, device_place(2), device_place(3)};
    launch.grid[1] = 2;
    stencil.reach_y = 0;
    CHECK(axis() == 0);
  }
  SECTION("not one along which writes overlap") {
    stencil.out_step_y = 0;
    CHECK(axis() == 0);
  }
  SECTION("any, with a merge, if they overlap along all") {
    stencil.out_step_x = stencil.out_step_y = 0;
    CHECK(plan().merges == std::vector<Merge>{{out, right, left, {}, {{{1}, {0}}}}});
  }
}

TEST_CASE_METHOD(Fixture, "an access wholly outside of its allocation is noticed") {
  plan();
  CHECK_FALSE(choice.division->stray_access);
  launch.bindings[out].offset = 10000;
  plan();
  CHECK(choice.division->stray_access == 1U);
}

TEST_CASE_METHOD(Fixture, "a hundred devices each exchange two rows with their neighbours") {
  stencil.reach_x = 0;
  launch.grid[0] = 50;
  devices.clear();
  Tracker::Holdings rows;
  for (Offset i = 0; i < 100; ++i)
    rows[devices.emplace_back(device_place(i))] = {100 * i, 100 * i + 100};
  trackers[in] = tracker_with(rows);
  const Plan made = plan();
  CHECK(made.transfers.size() == 198);
  CHECK(made.transfers.back() == transfer(in, devices[98], devices[99], {{50}, {9800}}));
}

TEST_CASE_METHOD(Fixture,
                 "the parts of an uneven comb take all that the grid reads, if time counts") {
  KernelModel comb = model;
  comb.footprint = [](const FootprintQuery& query, FootprintSink& sink) {
    const Offset first = query.partition.first[0], blocks = query.partition.end[0] - first;
    for (Offset tooth = 0; tooth < 200; ++tooth) {
      const Repeat run{blocks, 1};
      if (!sink.touch(0, false, 1000 * tooth + tooth * tooth % 97 + first, &run, 1)) return;
    }
  };
  launch.model = &comb;
  launch.allocations[in] = {{0, 200000}, {0, 200000}};
  const auto needed = [&](bool time_counts) {
    launch.fills_gaps = time_counts;
    return divide(launch, partitions_of(launch.grid, Cut{{{{10}, {}, {}}}}))
        .parts[0]
        .uses[in]
        .needs;
  };
  const Region own = needed(false), all = needed(true);
  CHECK(own.size() == 200 * 10);
  CHECK(all.size() >= 200 * 100);
  CHECK((own - all).empty());
}

TEST_CASE_METHOD(Interior, "the interior of a grid becomes bands, whose gaps are needed") {
  const Division exact = divided(into_bands, false), closed = divided(into_bands, true);
  const Region bands[] = {{101, 4999}, {5001, 9899}};
  for (unsigned part = 0; part < 2; ++part) {
    const Use& use = closed.parts[part].uses[out];
    CHECK((use.writes == bands[part]));
    CHECK((use.needs == bands[part] - exact.parts[part].uses[out].writes));
    CHECK(closed.parts[part].touched_bytes() == exact.parts[part].touched_bytes());
  }
  CHECK((closed.writes[out] == (bands[0] | bands[1])));
}

TEST_CASE_METHOD(Interior, "some writes keep their gaps") {
  REQUIRE_FALSE(writes_stay_exact(into_bands));
  SECTION("those of columns") {
    launch.drifts = GENERATE(false, true);
    CHECK(writes_stay_exact(into_columns));
  }
  SECTION("contested ones") {
    const std::vector twice(2, whole_grid(launch.grid));
    const Division contested = divide(launch, twice);
    CHECK_FALSE(contested.contest.empty());
    CHECK(contested.writes[out].size() == 98 * 98);
  }
  SECTION("those to lent memory") {
    launch.allocations[out].is_lent = true;
    CHECK(writes_stay_exact({}));
    CHECK(writes_stay_exact(into_bands));
  }
  SECTION("those to managed memory") {
    launch.allocations[out].migrates = true;
    CHECK(writes_stay_exact(into_bands));
  }
  SECTION("those around indices, even before their values are known") {
    KernelModel indexed = model;
    indexed.footprint = [](const FootprintQuery& query, FootprintSink& sink) {
      stencil_footprint(query, sink);
      long long lowest = 0, highest = 0;
      sink.value_range(0, lowest, highest);
    };
    launch.bindings[in].allocation = out;
    launch.model = &indexed;
    CHECK(writes_stay_exact(into_bands));
  }
  SECTION("those around pointers") {
    Access with_pointers[] = {accesses[0], accesses[1]};
    with_pointers[0].number = NumberKind::pointer;
    KernelModel linked = model;
    linked.accesses = with_pointers;
    launch.bindings[in].allocation = out;
    launch.model = &linked;
    CHECK(writes_stay_exact(into_bands));
  }
}

TEST_CASE_METHOD(Interior, "a trailing matrix keeps whole rows while its kernel drifts") {
  launch.grid = {40, 40, 1};
  launch.bindings[out].offset = 6060;
  const Cut halves{{{{}, {20}, {}}}};
  CHECK(writes_stay_exact(halves));
  launch.drifts = true;
  const Division closed = divided(halves, true);
  CHECK((closed.parts[0].uses[out].writes == Region(6060, 8000)));
  CHECK((closed.parts[1].uses[out].writes == Region(8060, 10000)));
  CHECK(closed.parts[1].uses[out].needs.size() == 19 * 60);
  CHECK(writes_stay_exact({}));
}

TEST_CASE("a copy between allocations stays within each device") {
  const Plan plan =
      plan_copy({{100}, {0}, {1000}}, tracker_with({{left, {0, 60}}, {right, {50, 100}}}),
                tracker_with({{left, {0, 2000}}}), Place::host);
  CHECK(plan.transfers == std::vector<Transfer>{{{0, left}, {1, left}, {{{60}, {0}, {1000}}}},
                                                {{0, right}, {1, right}, {{{50}, {50}, {1050}}}}});
  CHECK(plan.after[1]->holdings() ==
        Tracker::Holdings{{left, Region(0, 1060) | Region(1100, 2000)}, {right, {1050, 1100}}});
}

TEST_CASE("a pitched download is one box from each device") {
  const Plan plan = plan_copy({{80, 100}, {0, 100}, {0, 80}},
                              tracker_with({{left, columns(0, 50)}, {right, columns(50, 50)}}),
                              nullptr, Place::host);
  CHECK(plan.transfers ==
        std::vector<Transfer>{{{0, left}, {1, Place::host}, {{{50, 100}, {0, 100}, {0, 80}}}},
                              {{0, right}, {1, Place::host}, {{{30, 100}, {50, 100}, {50, 80}}}}});
}
