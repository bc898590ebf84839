// Merges, value ranges and overlapped transfers, as plain data: no device runs here.
#include "runtime/lower/launch_planner.h"
#include "runtime/lower/overlap.h"
#include "runtime/memory/known_values.h"
#include "runtime/policy/even_policy.h"

#include <catch2/catch.hpp>

#include <cstring>

using namespace mekong;
using Catch::Contains;

namespace {

constexpr Place left = device_place(0), right = device_place(1);
constexpr Offset size = 1 << 20;

/// Block (x, y) touches `count` elements, starting at element `first + x * step_x + y * step_y`.
struct Pattern {
  AccessKind kind = AccessKind::write;
  unsigned buffer = 0, width = 4;
  Offset first = 0, count = 1, step_x = 0, step_y = 0;
  /// It moves by the lowest value that access 0 reads, and goes anywhere if that is not known.
  bool indirect = false;
};

void pattern_footprint(const FootprintQuery& query, FootprintSink& sink) {
  const auto& patterns = *static_cast<const std::vector<Pattern>*>(query.arguments[0]);
  const Partition& blocks = query.partition;
  for (unsigned access = 0; access < patterns.size(); ++access) {
    const Pattern& p = patterns[access];
    long long lowest = 0, highest = 0;
    if (p.indirect && !sink.value_range(0, lowest, highest)) {
      sink.touch_anywhere(access);
      continue;
    }
    const Repeat repeats[] = {{p.count, p.width},
                              {blocks.end[0] - blocks.first[0], p.step_x * p.width},
                              {blocks.end[1] - blocks.first[1], p.step_y * p.width}};
    const Offset first = lowest + p.first + blocks.first[0] * p.step_x + blocks.first[1] * p.step_y;
    sink.touch(access, p.kind == AccessKind::write, first * p.width, repeats, 3);
  }
}

SharedTracker held_as(const Tracker::Holdings& holdings) {
  auto tracker = std::make_shared<Tracker>();
  for (const auto& [place, region] : holdings) tracker->record_copy(place, region);
  return tracker;
}

/// A hundred blocks on two devices, with two uploaded arrays.
struct Launch {
  static constexpr Buffer buffers[] = {{"a"}, {"b"}};
  std::vector<Pattern> patterns;
  const void* arguments[1] = {&patterns};
  std::vector<Access> accesses;
  KernelModel model{.buffers = buffers, .buffer_count = 2, .footprint = pattern_footprint};
  BoundLaunch launch{&model,    {100, 1, 1},      {1, 1, 1},
                     arguments, {{0, 0}, {1, 0}}, {2, {{0, size}, {0, size}}}};
  std::vector<Place> devices{left, right}, overlapping;
  std::vector<SharedTracker> trackers{2, held_as({{Place::host, {0, size}}})};
  bool can_merge = true;
  std::map<Cut, Division> divisions;
  Choice choice;

  Plan plan(bool hides_halos = true) {
    accesses.clear();
    for (const Pattern& p : patterns)
      accesses.push_back({p.buffer, p.kind, p.width, p.width, NumberKind::signed_integer, "a.cu",
                          static_cast<unsigned>(accesses.size() + 1)});
    model.accesses = accesses.data();
    model.access_count = accesses.size();
    const auto division = [&](const Cut& cut) -> const Division& {
      return divisions[cut] = divide(launch, partitions_of(launch.grid, cut));
    };
    const Situation situation{launch, devices, trackers, division, can_merge, overlapping};
    choice = choose_evenly(situation);
    choice.hides_halos = hides_halos;
    Plan made = plan_launch(*choice.division, choice.devices, trackers);
    overlap_transfers(made, choice, situation);
    return made;
  }
};

constexpr MergeRule words{.width = 4};

} // namespace

TEST_CASE_METHOD(Launch, "only contested bytes are merged, and then have one holder") {
  patterns = {{.count = 3, .step_x = 1}};
  const Plan made = plan();
  CHECK(made.merges == std::vector<Merge>{{0, right, left, words, {{{8}, {200}}}}});
  CHECK(made.after[0]->held_by(left) == Region(0, 208));
  CHECK(made.after[0]->held_by(right) == Region(208, 408));
  // Both start from the same contents, although their stores are certain.
  REQUIRE(made.transfers.size() == 2);
  for (const Transfer& transfer : made.transfers) CHECK(transfer.bytes() == 8);
}

TEST_CASE_METHOD(Launch, "a large contested range has several owners") {
  patterns = {{.count = size / 4}};
  const Plan made = plan();
  CHECK(made.merges.size() == 2);
  CHECK(made.after[0]->held_by(right).size() == Approx(size / 2).margin(16));
}

TEST_CASE_METHOD(Launch, "only the owner of a sum fetches it, and senders come in order") {
  devices.push_back(device_place(2));
  patterns = {{.kind = AccessKind::atomic_add}};
  const Plan made = plan();
  const MergeRule sum{AccessKind::atomic_add, NumberKind::unsigned_integer, 4};
  CHECK(made.merges == std::vector<Merge>{{0, right, left, sum, {{{4}, {0}}}},
                                          {0, devices[2], left, sum, {{{4}, {0}}}}});
  REQUIRE(made.transfers.size() == 1);
  CHECK(made.transfers[0].to.place == left);
}

TEST_CASE_METHOD(Launch, "atomics with disjoint footprints need no merge") {
  can_merge = false;
  patterns = {{.kind = AccessKind::atomic_add, .step_x = 1}, {AccessKind::read, 0, 4, 0, 1, 1}};
  const Plan made = plan();
  CHECK(made.launches.size() == 2);
  CHECK(made.merges.empty());
}

TEST_CASE_METHOD(Launch, "a launch that cannot be merged runs whole, and says why") {
  patterns = {{.kind = AccessKind::atomic_add}};
  std::string reason = "a.cu:2: 'a' is updated atomically, and also used in another way";
  SECTION("a read of a sum") { patterns.push_back({AccessKind::read}); }
  SECTION("another operation") { patterns.push_back({AccessKind::atomic_max}); }
  SECTION("another type") { patterns.push_back({.kind = AccessKind::atomic_add, .width = 8}); }
  SECTION("a store, through an alias") {
    launch.bindings[1] = {0, 0};
    patterns.push_back({.buffer = 1});
    reason = "also used in another way";
  }
  SECTION("a variable that is less aligned than the element") {
    launch.allocations[0].alignment = 2;
    reason = "lies in a less aligned variable";
  }
  SECTION("stores that could tear") {
    patterns = {{.width = 1}, {.width = 8}};
    reason = "a.cu:2: 'a' may be written by different blocks, with stores of unlike sizes";
  }
  SECTION("a device without the steps") {
    can_merge = false;
    reason = "a device cannot merge";
  }
  CHECK(plan().launches.size() == 1);
  CHECK_THAT(choice.reason, Contains(reason));
}

TEST_CASE_METHOD(Launch, "disjoint writes are preferred to a merge if they spread") {
  devices = {left, right, device_place(2), device_place(3)};
  patterns = {{.step_y = 1}};
  launch.grid[1] = 3;
  CHECK(plan().launches.size() == 3);
  launch.grid[1] = 2;
  CHECK(plan().launches.size() == 4);
}

TEST_CASE_METHOD(Launch, "a value narrows a footprint, unless the launch may change it") {
  launch.values = [](unsigned, const Integers&) { return ValueRange{1000, 1000}; };
  patterns = {{AccessKind::read}, {.buffer = 1, .step_x = 1, .indirect = true}};
  CHECK(plan().written[1] == Region(4000, 4400));
  CHECK(choice.division->readings[0].integers == Integers{{0, 4}, 4, true});

  launch.bindings[1] = {0, -4000};
  CHECK(plan().written[0] == Region(0, size));
}

TEST_CASE_METHOD(Launch, "interior blocks do not wait for halos") {
  patterns = {{AccessKind::read, 0, 4, -2, 5, 1}, {.buffer = 1, .step_x = 1}};
  trackers[0] = held_as({{left, {0, 200}}, {right, {200, 408}}});
  CHECK(plan().launches.size() == 2);

  overlapping = devices;
  std::vector<std::tuple<Place, unsigned, unsigned, bool>> launches;
  for (const SubLaunch& launch : plan().launches)
    launches.emplace_back(launch.device, launch.blocks.first[0], launch.blocks.end[0],
                          launch.interior != nullptr);
  CHECK(launches == decltype(launches){{left, 0, 48, true},
                                       {right, 52, 100, true},
                                       {left, 48, 50, false},
                                       {right, 50, 52, false}});
  CHECK(plan(false).launches.size() == 2);
}

namespace {

struct Memory {
  std::vector<std::int64_t> contents = std::vector<std::int64_t>(size / 8, 5);
  KnownValues known;
  std::uint64_t launches = 0;
  int downloads = 0;

  std::optional<ValueRange> launch(ByteRange bytes, bool is_signed = true) {
    return known.range_of({bytes, 8, is_signed}, {0, size}, ++launches,
                          [&](ByteRange wanted, std::byte* target) {
                            ++downloads;
                            std::memcpy(target, &contents[wanted.begin / 8], wanted.size());
                          });
  }
};

} // namespace

TEST_CASE_METHOD(Memory, "a range is scanned once for each version of its bytes") {
  contents[7] = -3;
  for (int i = 0; i < 20; ++i) {
    CHECK(launch({0, 8000}) == ValueRange{-3, 5});
    known.note_write({8000, size}, Writer::kernel);
  }
  CHECK(downloads == 1);
  contents[7] = 9;
  known.note_write({56, 64}, Writer::kernel);
  CHECK(launch({0, 8000}) == ValueRange{5, 9});
}

TEST_CASE_METHOD(Memory, "an unsigned value that does not fit has no range") {
  contents[7] = -3;
  CHECK_FALSE(launch({0, 8000}, false));
}

TEST_CASE_METHOD(Memory, "indices that keep changing are seldom scanned, until they settle") {
  const int period = GENERATE(1, 2, 5);
  const Writer writer = GENERATE(Writer::program, Writer::kernel);
  for (int i = 0; i < 200; ++i) {
    if (i % period == 0) known.note_write({0, size}, writer);
    launch({0, 8000});
  }
  CHECK(downloads <= 4);
  for (int i = 0; i < 20; ++i) launch({0, 8000});
  CHECK(launch({0, 8000}) == ValueRange{5, 5});
}

TEST_CASE_METHOD(Memory, "vital indices are scanned for as long as their answer stays alike") {
  const auto ask = [&] {
    known.note_write({0, size}, Writer::program);
    return known.range_of({{0, 8000}, 8, true, true}, {0, size}, ++launches,
                          [&](ByteRange wanted, std::byte* target) {
                            std::memcpy(target, &contents[wanted.begin / 8], wanted.size());
                          });
  };
  std::optional<ValueRange> latest;
  int changes = 0;
  for (int draw = 0; draw < 50; ++draw) {
    for (int i = 0; i < 1000; ++i) contents[i] = draw % 5 + i + draw % 7;
    const std::optional<ValueRange> range = ask();
    REQUIRE((range && range->lowest <= contents[0] && contents[999] <= range->highest));
    CHECK((range->lowest >= 0 && range->highest < 1200));
    changes += std::exchange(latest, range) != range;
  }
  CHECK(changes == 2);

  int answers = 0;
  for (int window = 1; window < 50; ++window) {
    for (int i = 0; i < 1000; ++i) contents[i] = 10'000 * window + i;
    const std::optional<ValueRange> range = ask();
    answers += range.has_value();
    if (range) CHECK(range == ValueRange{contents[0], contents[999]});
  }
  CHECK(answers < 10);
}

TEST_CASE_METHOD(Memory, "a setting that the program uploads is always answered") {
  for (int i = 0; i < 20; ++i) {
    contents[0] = i;
    known.note_write({0, 8}, Writer::program);
    CHECK(launch({0, 8}) == ValueRange{i, i});
  }
}
