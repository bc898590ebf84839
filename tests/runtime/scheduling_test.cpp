// The choices of MESPLIT=auto on described machines.
#include "runtime/lower/launch_planner.h"
#include "runtime/policy/cost_policy.h"
#include "runtime/policy/host_work.h"
#include "runtime/policy/upload_placement.h"
#include "tests/runtime/stencil_launch.h"

#include <catch2/catch.hpp>

using namespace mekong;
using namespace mekong::test;
using Catch::Contains;

namespace {

/// The stencil on a plate of any side, with a measured pace of a nanosecond for each operation.
struct Plate : StencilLaunch {
  KernelModel counted = model;
  PerformanceModel measured;
  std::optional<MachineModel> machine;
  std::optional<KernelProfile> profile;
  std::optional<Forecast> forecast;
  std::array<Usage, 2> usage;
  std::array<Usage*, 2> usages{&usage[0], &usage[1]};
  Offset bytes = 0;
  bool uses_host_cores = false;
  std::size_t warm_devices = SIZE_MAX;

  void set_up(unsigned side, unsigned count, LinkSpeed link = {1e-6, 1e10},
              Offset capacity = Offset{1} << 40) {
    bytes = Offset{side} * side;
    stencil.pitch = stencil.out_step_y = side;
    launch.model = &counted;
    launch.grid = {side, side, 1};
    launch.allocations.assign(2, {{0, bytes}, {0, bytes}});
    trackers.assign(2, tracker_with({{Place::host, {0, bytes}}}));
    devices.clear();
    for (unsigned i = 0; i < count; ++i) devices.push_back(device_place(i));
    const DeviceProfile device{.kind = "any",
                               .speed = {1e9, 1e10, 2e-6, link, link, link},
                               .capacity = capacity,
                               .uses_host_cores = uses_host_cores};
    machine.emplace(std::vector(count, device), count, measured.links);
    profile.emplace(*machine, measured.kernels["k"], 0, 0);
    profile->measure({left, 1e9, 1});
    forecast.emplace(count);
  }

  Dimensions choose() {
    const Situation now = situation();
    Costs costs(*machine, now, *profile, usages, 2 * bytes);
    costs.warm_devices = warm_devices;
    choice = choose_by_cost(costs, *forecast, false).choice;
    return choice.cut.counts();
  }

  Offset halo_bytes() {
    const SharedTracker written =
        plan_launch(*choice.division, choice.devices, trackers).after[out];
    return bytes_to_fetch(*choice.division, choice.devices, std::vector{written, written});
  }

  void repeat(int launches) {
    for (int i = 0; i < launches; ++i) profile->note_launch(1, 0);
  }
};

constexpr Dimensions whole{1, 1, 1}, two_bands{1, 2, 1};

} // namespace

TEST_CASE_METHOD(Plate, "a small launch stays where its data is, and a large one splits") {
  set_up(8, 2);
  trackers[in] = tracker_with({{right, {0, bytes}}});
  CHECK(choose() == whole);
  CHECK(choice.devices == std::vector{right});
  CHECK_THAT(choice.reason, Contains("too small"));
  set_up(1000, 2);
  CHECK(choose() == two_bands);
}

TEST_CASE_METHOD(Plate, "a launch takes only as many devices as pay") {
  set_up(64, 64);
  choose();
  CHECK(choice.devices.size() > 1);
  CHECK(choice.devices.size() <= 8);
}

TEST_CASE_METHOD(Plate, "data is moved once enough launches are expected to pay for it") {
  set_up(1000, 2, {1e-6, 1e7});
  trackers[in] = tracker_with({{left, {0, bytes}}});
  CHECK(choose() == whole);
  CHECK_THAT(choice.reason, Contains("moving its data"));
  repeat(30);
  CHECK(choose() == two_bands);

  SECTION("but not again, if other kernels keep undoing that") {
    for (int launch = 1; launch <= 4; ++launch)
      profile->layouts[two_bands].note_launch(30 + launch, true);
    CHECK(choose() == whole);
  }
}

TEST_CASE_METHOD(Plate, "what the following kernels pay for a layout counts") {
  set_up(1000, 2);
  repeat(1);
  for (const Dimensions& counts : {two_bands, Dimensions{2, 1, 1}})
    profile->layouts[counts] = {.launches = 1, .last_launch = 1, .seconds_for_readers = 1};
  CHECK(choose() == whole);
}

TEST_CASE_METHOD(Plate, "a short kernel keeps the layout of a longer one on the same data") {
  set_up(16, 2, {1e-7, 1e7});
  counted.work = [](const FootprintQuery& query) { return 1.0 * block_count(query.partition); };
  trackers.assign(2, tracker_with({{left, {0, bytes}}, {right, {0, bytes}}}));
  repeat(1);
  REQUIRE(choose() == whole);
  usage[out].dominant = {.seconds = 1, .used_at = 2, .devices = 2};
  CHECK(choose() == two_bands);

  SECTION("unless that one has not run since its own last launch") {
    profile->note_launch(3, 0);
    CHECK(choose() == whole);
  }
}

TEST_CASE_METHOD(Plate, "a new array is not cut into columns if mapping them costs more") {
  set_up(4000, 2);
  launch.grid = {4000, 1, 1};
  counted.footprint = [](const FootprintQuery& query, FootprintSink& sink) {
    const auto& [first, end, grid] = query.partition;
    const Repeat columns[] = {{end[0] - first[0], 1}, {grid[0], grid[0]}};
    sink.touch(1, true, first[0], columns, 2);
  };
  counted.work = [](const FootprintQuery& query) { return 1e3 * block_count(query.partition); };
  trackers.assign(2, tracker_with({}));
  CHECK(choose() == whole);
  usage[out].devices = 2;
  CHECK(choose() == Dimensions{2, 1, 1});
}

TEST_CASE_METHOD(Plate, "one short launch does not pay for a device's first use") {
  set_up(100, 2);
  REQUIRE(choose() == two_bands);
  warm_devices = 1;
  CHECK(choose() == whole);
  repeat(20);
  CHECK(choose() == two_bands);
}

TEST_CASE_METHOD(Plate, "a kernel that the program's own work hides leaves it a core") {
  using namespace std::chrono_literals;
  const auto [on_cpus, host_time, expected] = GENERATE(table<bool, Instant::duration, Dimensions>(
      {{true, 2s, whole}, {true, 100ms, two_bands}, {false, 2s, two_bands}}));
  uses_host_cores = on_cpus;
  set_up(1000, 2);
  HostWork work;
  work.note_launch(measured.kernels["k"], 1, Instant{});
  work.note_wait(Instant{} + host_time);
  work.note_wait(Instant{} + 1h);
  work.conclude();
  CHECK(choose() == expected);
}

TEST_CASE_METHOD(Plate, "a merge that costs more than it gains is not made") {
  set_up(1000, 2, {1, 1e10});
  trackers.assign(2, tracker_with({{left, {0, bytes}}, {right, {0, bytes}}}));
  stencil.out_step_x = stencil.out_step_y = 0;
  CHECK(choose() == whole);
  CHECK_THAT(choice.reason, Contains("merging costs more than it gains"));
}

TEST_CASE_METHOD(Plate, "slow links make tiles, and fast ones bands") {
  set_up(8192, 64, {1e-6, 1e12});
  REQUIRE(choose() == Dimensions{1, 64, 1});
  const Offset by_bands = halo_bytes();
  set_up(8192, 64, {1e-6, 5e5});
  CHECK(choose() == Dimensions{8, 8, 1});
  CHECK(halo_bytes() < 0.3 * by_bands);
}

TEST_CASE_METHOD(Plate, "parts follow the devices' measured speeds") {
  set_up(1000, 2);
  const double work = GENERATE(1e6, 1e9);
  for (int launch = 0; launch < 5; ++launch) {
    profile->measure({left, work, work * 1e-9});
    profile->measure({right, work, work * 3e-9});
  }
  choose();
  CHECK(choice.cut.borders[1] == std::vector{750U});
}

TEST_CASE_METHOD(Plate, "a device that is somewhat slower must stay so before data moves") {
  set_up(1000, 2);
  const auto border_after = [&](int launches) {
    for (int launch = 0; launch < launches; ++launch) {
      profile->measure({left, 4e6, 4e-3});
      profile->measure({right, 4e6, 6e-3});
    }
    choose();
    return choice.cut.borders[1].at(0);
  };
  CHECK(border_after(25) == 500);
  CHECK(border_after(75) == 600);
}

TEST_CASE_METHOD(Plate, "one outlier changes no partition") {
  set_up(1000, 2);
  for (const double seconds : {1.0, 1.02, 40.0}) profile->measure({right, 1e9, seconds});
  choose();
  CHECK(choice.cut.borders[1] == std::vector{500U});
}

TEST_CASE_METHOD(Plate, "nor does a launch that is slow because its memory is new") {
  set_up(1000, 2);
  profile->measure(
      {.device = right, .operations = 1e9, .seconds = 3, .fresh_bytes = GENERATE(1e8, 1e10)});
  choose();
  CHECK(choice.cut.borders[1] == std::vector{500U});
}

TEST_CASE_METHOD(Plate, "such a launch still corrects a guess that was slower") {
  set_up(1000, 2);
  KernelProfile fresh(*machine, measured.kernels["other"], 0, 0);
  Timing timing{left, 1e9, 2, 1, 1e10, 1};
  fresh.measure(timing);
  CHECK_FALSE(fresh.pace(left));
  timing.expected_seconds = 6;
  fresh.measure(timing);
  CHECK(fresh.pace(left) == 2e-9);
}

TEST_CASE_METHOD(Plate, "a triangle is cut by work") {
  set_up(1000, 4);
  counted.work = [](const FootprintQuery& query) {
    const auto& [first, end, grid] = query.partition;
    return 1.0 * (end[0] - first[0]) * (end[1] * end[1] - first[1] * first[1]);
  };
  launch.grid[0] = 1;
  choose();
  CHECK(choice.cut.borders[1] == std::vector{500U, 707U, 866U});
}

TEST_CASE_METHOD(Plate, "data that no one device holds is spread, however little the work") {
  set_up(1000, 4, {1e-6, 1e9}, 600000);
  counted.work = [](const FootprintQuery&) { return 1.0; };
  choose();
  CHECK(choice.devices.size() == 4);
}

TEST_CASE_METHOD(Plate, "a faster device gets no more than it holds") {
  set_up(1000, 2, {1e-6, 1e10}, 1100000);
  profile->measure({right, 1e9, 3});
  choose();
  CHECK(choice.cut.borders[1] == std::vector{500U});
}

TEST_CASE_METHOD(Plate, "a whole launch goes to an idle device only if it could start there") {
  set_up(1000, 2);
  trackers[in] = tracker_with({{left, {0, bytes}}});
  const Situation now = situation();
  const bool depends = GENERATE(false, true);
  std::array<Usage, 2> other;
  const std::array others{&other[0], &other[1]};
  forecast->add(now.division({}), {&left, 1}, depends ? usages : others, 1, 1);
  CHECK(choose_task({*machine, now, *profile, usages, 0}, *forecast, {}).choice.devices.front() ==
        (depends ? left : right));
}

TEST_CASE_METHOD(Plate, "independent launches stay whole, unless their data is too far away") {
  const auto [bytes_per_second, expected] =
      GENERATE(table<double, Dimensions>({{1e8, whole}, {1e6, two_bands}}));
  set_up(1000, 2, {1e-6, bytes_per_second});
  const Situation now = situation();
  for (int launch = 0; launch < 32; ++launch) {
    std::array<Usage, 2> other;
    forecast->add(now.division({}), {&devices[launch % 2], 1}, std::array{&other[0], &other[1]}, 1,
                  1);
  }
  trackers.assign(2, tracker_with({{left, {0, bytes / 2}}, {right, {bytes / 2, bytes}}}));
  profile->favourite = Decomposition{};
  CHECK(choose() == expected);
}

TEST_CASE("an upload lands where its array was last used") {
  std::map<std::string, Samples> links;
  const MachineModel cpus(std::vector(2, DeviceProfile{.uses_host_cores = true}), 2, links);
  const MachineModel gpus(std::vector(2, DeviceProfile{.is_gpu = true}), 2, links);
  const ByteRange payload{512, 512 + (4 << 20)};
  const BoxCopy upload{{1000, 4096}, {0, 1000}, {512, 1024}};
  const MachineModel roomy(std::vector(2, DeviceProfile{.capacity = 1 << 30, .is_gpu = true}), 2,
                           links);
  CHECK(place_upload(gpus, upload, payload, {}).at(0).place == Place::host);
  CHECK(place_upload(roomy, upload, payload, {}).at(1).place == right);
  CHECK(place_upload(gpus, upload, payload, {.first_device = right, .devices = 1}).at(0).place ==
        right);
  const std::vector<UploadPiece> bands =
      place_upload(cpus, upload, payload, {.devices = 2, .borders = {0.25}});
  REQUIRE(bands.size() == 2);
  CHECK(bands[0].piece == BoxCopy{{1000, 1024}, {0, 1000}, {512, 1024}});
  CHECK(bands[1].piece == BoxCopy{{1000, 3072}, {1024000, 1000}, {512 + (1 << 20), 1024}});
}
